"""Other people's libraries, which are found when first needed."""

import contextvars
import importlib
from types import ModuleType
from typing import Any

import numpy as np

# NumPy keeps its error state in a context variable. Entering a copy of a prepared context costs
# far less than np.errstate does.
_QUIET = contextvars.Context()
_QUIET.run(np.seterr, all="ignore")


def quiet_matmul(a: Any, b: Any, out: Any) -> Any:
    return _QUIET.copy().run(np.matmul, a, b, out)


def quiet_add(a: Any, b: Any, out: Any) -> Any:
    return _QUIET.copy().run(np.add, a, b, out)


def require(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this needs {module}: pip install 'gpuprim[{extra}]'", name=error.name
        ) from error


def nvidia_library(name: str, extra: str) -> str:
    """The path of one of NVIDIA's shared libraries."""
    pathfinder = require("cuda.pathfinder", extra)
    try:
        return str(pathfinder.load_nvidia_dynamic_lib(name).abs_path)
    except pathfinder.DynamicLibNotFoundError as error:
        raise ModuleNotFoundError(f"this needs {name}: pip install 'gpuprim[{extra}]'") from error


def cublas_path() -> str | None:
    """None if cuBLASLt is missing or does not load, and our own kernels then take its place."""
    try:
        return nvidia_library("cublasLt", "cublas")
    except (ImportError, OSError, RuntimeError):
        return None
