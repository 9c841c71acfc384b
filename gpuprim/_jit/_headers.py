"""Where NVRTC looks for headers, and which files a piece of source can reach."""

from __future__ import annotations

import os
import re
from functools import cache, lru_cache
from pathlib import Path

from gpuprim import _libraries

INCLUDE = Path(__file__).parents[1] / "include"
OURS = (str(INCLUDE / "kernels/user"), str(INCLUDE))

# From the folder above the one that has NVRTC: CUDA 13's wheels or a Toolkit, and CUDA 12's wheels.
_BESIDE_NVRTC = (
    "include",
    "include/cccl",
    *(f"../cuda_{wheel}/include" for wheel in ("runtime", "nvcc", "cccl")),
)
# A directive or test that names a file, and then the name, unless a macro or comment hides it.
# For our own GP_TEMPLATE (core/elementary/both_widths.h), the name is in the macro's definition.
_REFERENCE = re.compile(
    r"""(?: (?:\#|%:) (?:\s|/\*.*?\*/)*
            (?: (?:include(?:_next)?|import|embed)\b (?!\s+GP_TEMPLATE\b) | define\s+GP_TEMPLATE\b )
          | __has_(?:include(?:_next)?|embed)\b \s* \(? )
        \s* (<[^>\n]*>|"[^"\n]*")?""",
    re.VERBOSE | re.DOTALL,
)


@cache
def cuda_folders(nvrtc: str) -> tuple[str, ...]:
    """CUDA's own headers: those that came with this NVRTC, then any others to fill the gaps.

    PyTorch loads an NVRTC of its own, which may be older than the headers that are found first, and
    its wheels have only some of them.
    """
    find = _libraries.require("cuda.pathfinder", "nvrtc").find_nvidia_header_directory
    matching = [Path(nvrtc).resolve().parents[1] / folder for folder in _BESIDE_NVRTC]
    others = [Path(folder) for name in ("cudart", "cccl", "nvcc") if (folder := find(name))]
    found = (str(folder.resolve()) for folder in matching + others if folder.is_dir())
    # A distribution's NVRTC lies beside the host's headers, which it cannot compile.
    return tuple(folder for folder in dict.fromkeys(found) if not Path(folder, "stdio.h").exists())


@cache
def are_of_cuda_13(cuda: tuple[str, ...]) -> bool:
    headers = (Path(folder, "vector_types.h") for folder in cuda)
    return next((b"double4_16a" in path.read_bytes() for path in headers if path.exists()), False)


@lru_cache(maxsize=256)
def _references(text: str) -> list[str]:
    return _REFERENCE.findall(re.sub(r"\\[ \t]*\r?\n", "", text))


def fingerprint(source: str, cuda: tuple[str, ...]) -> str | None:
    """Changes when a file that the source may include is edited, made or deleted.

    It takes every branch of an `#if`, and every folder that has a file of the name. CUDA's own
    headers count by their size and time. None means that only the preprocessor could tell.
    """
    import hashlib  # takes as long to import as all of gpuprim

    digest, seen, unread = hashlib.sha256(), set(), [(source, ".")]
    while unread:
        text, own_folder = unread.pop()
        for reference in _references(text):
            if not reference:
                return None
            for folder in (own_folder,) * (reference[0] == '"') + OURS + cuda:
                path = os.path.join(folder, reference[1:-1])
                if not os.path.isfile(path) or (path := os.path.realpath(path)) in seen:
                    continue
                seen.add(path)
                try:
                    if path.startswith(tuple(f"{theirs}/" for theirs in cuda)):
                        status = os.stat(path)
                        contents = f"{status.st_size} {status.st_mtime_ns}"
                    else:
                        contents = Path(path).read_text("latin-1")
                        named = os.path.join(folder, reference[1:-1])
                        unread.append((contents, os.path.dirname(named)))
                except OSError:
                    return None
                digest.update(os.fsencode(f"{path}\0{len(contents)}\0") + contents.encode())
    return digest.hexdigest()
