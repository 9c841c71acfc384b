"""Compiling users' kernels and checking their arguments, neither of which needs a GPU."""

import pickle
import sys

import numpy as np
import pytest
from samples import BFLOAT16, NUMBERS
from support import run_script

import gpuprim as gp
from gpuprim import _custom, _elementwise, _libraries

pytest.importorskip("cuda.pathfinder")

SAXPY = """__global__ void saxpy(float a, const float *x, float *y, int n) {
    if (threadIdx.x < n) y[threadIdx.x] += a * x[threadIdx.x];
}"""


def test_an_error_has_the_users_line_number():
    with pytest.raises(gp.CompileError, match=r'\(3\): error: identifier "oops"') as caught:
        gp.Kernel("// a comment\n__global__ void k() {\n    oops;\n}", "k")
    assert "oops" in pickle.loads(pickle.dumps(caught.value)).log


def test_warnings_and_options():
    source = "__global__ void k(int *x) { int unused; *x = VALUE; }"
    assert "unused" in gp.Kernel(source, "k", ["-DVALUE=3"]).log
    with pytest.raises(gp.CompileError, match="no-such-option"):
        gp.Kernel(source, "k", ["--no-such-option"])
    with pytest.raises(gp.CompileError, match="missing"):
        gp.Kernel(SAXPY, "missing")
    with pytest.raises(TypeError, match="sequence"):
        gp.Kernel(source, "k", "-DVALUE=3")
    with pytest.raises(ValueError, match="NUL"):
        gp.Kernel(SAXPY + "\0 ignored", "saxpy")


@pytest.mark.parametrize(
    ("declaration", "name", "parameters"),
    [
        ('extern "C" __global__ void k()', "k", ""),
        ("__global__ void k(const float *__restrict__, float *const, bool)", "k",
         "const float*, float*, bool"),
        ("template <class T, int N> __global__ void k(T *, T, T *)", "k<double, 3>",
         "double*, double, double*"),
        ("namespace n { __global__ void k(size_t, char *); }\n__global__ void n::k(size_t, char *)",
         "n::k", "unsigned long long, char*"),
        ("#include <stdint.h>\n#include <stdio.h>\n"
         "__global__ void k(int64_t *, volatile uint8_t *)", "k", "long long*, unsigned char*"),
        ("#include <cuda_fp16.h>\n__global__ void k(half *, const float4 *, int2)", "k",
         "__half*, const float4*, int2"),
        ("struct S { int a[3]; }; struct U; enum E : short {};\n"
         "__global__ void k(S, S *, U *, void *, E, const int (*)[4])", "k",
         "a struct, a pointer, a pointer, a pointer, short, const int*"),
        ("#include <cuda_bf16.h>\n__global__ void k(__half2 *, float1 *, double4_32a *)", "k",
         "__half2*, float*, double4*"),
        ("#include <stdint.h>\n#include <math.h>\n#include <cooperative_groups.h>\n"
         "#include <cuda/atomic>\nconstexpr float x = -INFINITY;\n__global__ void k(uint64_t)", "k",
         "unsigned long long"),
        ("#define T 1\n#define P 2\ntypedef unsigned long long uint64_t;\n"
         "__global__ void k(uint64_t)", "k", "unsigned long long"),
    ],
)  # fmt: skip
def test_the_signature_comes_from_the_compiler(declaration, name, parameters):
    assert repr(gp.Kernel(declaration + " {}", name)) == f"<gpuprim.Kernel {name}({parameters})>"


X = np.zeros(4, "f4")


@pytest.mark.parametrize(
    ("sizes", "arguments", "error", "message"),
    [
        ((1, 4), (1, X, X), TypeError, "saxpy takes 4 arguments, not 3"),
        ((1, 4), (1, np.zeros(4), X, 4), TypeError, r"2 of saxpy is const float\*.*32.*float64"),
        ((1, 4), (1, X, X.view("i4"), 4), TypeError, "argument 3.*int32"),
        ((1, 4), (1, 2.0, X, 4), TypeError, "argument 2.*array"),
        ((1, 4), (1, X, list(X), 4), TypeError, "argument 3.*list"),
        ((1, 4), (1, X, np.broadcast_to(X, 4), 4), ValueError, "read-only"),
        ((1, 4), (X, X, X, 4), TypeError, "argument 1.*real number"),
        ((1, 4), ("1", X, X, 4), TypeError, "argument 1.*real number"),
        ((1, 4), (1j, X, X, 4), TypeError, "argument 1.*real number"),
        ((1, 4), (1e39, X, X, 4), OverflowError, "argument 1"),
        ((1, 4), (1, X, X, 4.0), TypeError, "argument 4.*integer"),
        ((1, 4), (1, X, X, 2**31), OverflowError, "argument 4.*2147483648"),
        ((1, 4), (1, X, X, -(2**31) - 1), OverflowError, "argument 4"),
        ((1, 4), (1, X, X, 2**64), OverflowError, "argument 4"),
        (1, (1, X, X, 4), TypeError, r"\[grid, block\]"),
        ((0, 4), (1, X, X, 4), ValueError, "grid.x"),
        ((2**31, 4), (1, X, X, 4), ValueError, "grid.x"),
        (((1, 65536), 4), (1, X, X, 4), ValueError, "grid.y"),
        (((1, 1, 1, 1), 4), (1, X, X, 4), ValueError, "three"),
        ((1.5, 4), (1, X, X, 4), TypeError, "grid.x"),
        ((1, 1025), (1, X, X, 4), ValueError, "block.x"),
        ((1, (64, 32)), (1, X, X, 4), ValueError, "1024 threads, not 2048"),
        ((1, 4, -1), (1, X, X, 4), ValueError, "shared_bytes"),
    ],
)
def test_a_launch_is_checked(sizes, arguments, error, message):
    with pytest.raises(error, match=message):
        gp.Kernel(SAXPY, "saxpy")[sizes](*arguments)


def test_without_a_gpu_nothing_runs():
    with gp.use_device("cpu"):
        for call in (
            lambda: gp.Kernel(SAXPY, "saxpy")[1, 4](np.inf, X, gp.to_device(X), -(2**31)),
            lambda: gp.elementwise("x", x=X),
            lambda: gp.scan(X, gp.Operator("a")),
            lambda: gp.reduce(X, gp.Operator("a")),
            lambda: gp.segmented_scan(X, [0, 4], gp.Operator("a")),
        ):
            with pytest.raises(gp.CudaError, match="needs a GPU"):
                call()


def test_the_cache_on_disk(tmp_path):
    def compiles(options=()):
        code = f"""
            from gpuprim import _nvrtc
            real, _nvrtc._compile = _nvrtc._compile, lambda *a: print("compiled") or real(*a)
            for _ in range(2):
                assert "float*" in repr(gp.Kernel({SAXPY!r}, "saxpy", {options}))
        """
        return run_script(code, XDG_CACHE_HOME=str(tmp_path), GPUPRIM_DEVICE="cpu").count(
            "compiled"
        )

    assert [compiles(), compiles()] == [1, 0]
    (entry,) = (tmp_path / "gpuprim").iterdir()
    whole = entry.read_bytes()
    for damaged in (b"", whole[:-9], whole[:-1] + bytes([whole[-1] ^ 1])):
        entry.write_bytes(damaged)
        assert compiles() == 1
    assert [compiles(), compiles(["-arch=sm_75"])] == [0, 1]
    tmp_path = entry  # a file, so nothing can be saved
    assert compiles() == 1


def test_a_header_of_the_users_is_read_anew(tmp_path):
    for kind in ("int", "float"):
        (tmp_path / "own.h").write_text(f"using T = {kind};")
        kernel = gp.Kernel('#include "own.h"\n__global__ void k(T) {}', "k", [f"-I{tmp_path}"])
        named = gp.Kernel("#include H\n__global__ void k(T) {}", "k", [f'-DH="{tmp_path}/own.h"'])
        assert repr(kernel) == repr(named) == f"<gpuprim.Kernel k({kind})>"


def test_a_missing_compiler_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda.pathfinder", None)
    with pytest.raises(ImportError, match=r"gpuprim\[nvrtc\]"):
        _libraries.nvidia_library("nvrtc", "nvrtc")
    assert _libraries.cublas_path() is None


def test_a_kernel_pickles():
    kernel = pickle.loads(pickle.dumps(gp.Kernel(SAXPY, "saxpy", ["-DA"], debug=True)))
    assert (kernel.source, kernel.options, kernel.debug) == (SAXPY, ("-DA",), True)


@pytest.mark.parametrize("function", list(_custom._KERNELS))
def test_the_real_kernels_compile_with_an_operator(function):
    for dtype in ("f4", BFLOAT16):
        program = _custom.compile_operator("a + b // why", function, np.dtype(dtype), None)
        assert (program.log, "_tiles" in program.symbols[0]) == ("", True)


def test_an_expression_compiles_for_every_dtype():
    inputs = tuple((f"x{k}", dtype, k % 2 == 0) for k, dtype in enumerate(NUMBERS))
    for result in ("?", "u1", BFLOAT16, "c8"):
        kernel, _ = _elementwise.compile_expression("x3 * x11", inputs, np.dtype(result), 2)
        assert kernel.log == ""
    mixed = "max(x11, 0) + pow(x11, 0.5) + sqrt(x7) + abs(x6) + isnan(x0) + x13 * x14 / x12"
    assert _elementwise.compile_expression(mixed, inputs, np.dtype("c16"), 1)[0].log == ""
    with pytest.raises(gp.CompileError, match=r'expression\(2\): error: identifier "y"'):
        _elementwise.compile_expression("x0 +\n y", inputs, np.dtype("f4"), 1)
    with pytest.raises(ValueError, match="identifier"):
        _elementwise.compile_expression("1", (("x) {", X.dtype, True),), X.dtype, 1)
