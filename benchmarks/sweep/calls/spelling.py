"""PyTorch's names for NumPy's functions."""

TORCH_NAMES = {
    "equal": "eq",
    "power": "pow",
    "rint": "round",
    "invert": "bitwise_not",
    "left_shift": "bitwise_left_shift",
    "right_shift": "bitwise_right_shift",
    "degrees": "rad2deg",
    "radians": "deg2rad",
    "fabs": "abs",
    "min": "amin",
    "max": "amax",
}


def in_torch(name: str) -> str:
    return f"xp.{TORCH_NAMES.get(name, name)}"
