"""A seeded random search for calls that another library makes faster."""
