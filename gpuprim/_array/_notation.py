"""A lazy expression as text."""

from __future__ import annotations

from gpuprim._array._graph import Node, View

_MOST_SHOWN = 24  # of the steps
# Each has its sign and its precedence in Python.
_OPERATORS = {
    **{"less": ("<", 0), "less_equal": ("<=", 0), "equal": ("==", 0), "not_equal": ("!=", 0)},
    **{"greater": (">", 0), "greater_equal": (">=", 0), "bitwise_or": ("|", 1)},
    **{"bitwise_xor": ("^", 2), "bitwise_and": ("&", 3), "left_shift": ("<<", 4)},
    **{"right_shift": (">>", 4), "add": ("+", 5), "subtract": ("-", 5), "multiply": ("*", 6)},
    **{"divide": ("/", 6), "floor_divide": ("//", 6), "remainder": ("%", 6)},
    **{"negative": ("-", 7), "invert": ("~", 7), "power": ("**", 8)},
}
_NEGATION, _POWER, _ATOM = 7, 8, 9


def formula_of(root: Node) -> str:
    """Its leaves are x0, x1 and so on. Of a long one it shows the last steps."""
    names: dict[tuple[object, ...], str] = {}
    shown = 0

    def text(node: Node) -> tuple[str, int]:
        nonlocal shown
        what = node.what
        if isinstance(what, View):
            return names.setdefault((id(what.origin), *what[2:]), f"x{len(names)}"), _ATOM
        if (shown := shown + 1) > _MOST_SHOWN:
            return "...", _ATOM
        inputs = iter(node.inputs)
        parts = [
            text(next(inputs))
            if given is None
            else (given, _NEGATION if given[0] == "-" else _ATOM)
            for given in what.operands
        ]
        if what.name not in _OPERATORS:
            parts = [parts[2], *parts[:2]] if what.name == "where" else parts
            return f"{what.name}({', '.join(part for part, _ in parts)})", _ATOM
        sign, rank = _OPERATORS[what.name]
        # Only on the left, and not for a comparison or a power, does an equal rank go bare.
        least = [rank + (rank in (0, _POWER) or k > 0) for k in range(len(parts))]
        terms = [part if own >= least[k] else f"({part})" for k, (part, own) in enumerate(parts)]
        return f" {sign} ".join(terms) if len(terms) > 1 else sign + terms[0], rank

    return text(root)[0]
