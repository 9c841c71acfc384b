"""The cell magic, what a notebook displays, and our own notebooks, in a real Jupyter kernel."""

from pathlib import Path

import numpy as np
import pytest

import gpuprim as gp
from gpuprim._jit._jupyter import kernels_in

ROOT = Path(__file__).parents[2]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))


@pytest.fixture
def execute(engine, monkeypatch):
    nbclient = pytest.importorskip("nbclient")
    monkeypatch.setenv("GPUPRIM_DEVICE", engine)
    monkeypatch.chdir(Path(gp.__file__).parents[1])  # so that the kernel imports the same copy
    return lambda notebook, **options: nbclient.execute(notebook, timeout=300, **options)


def test_the_magic_finds_every_kernel():
    cell = """// __global__ void in_a_comment() {}
        #define KERNEL(name) __global__ void name(int *x) { *x = N; }
        KERNEL(plain) extern "C" KERNEL(in_c) static KERNEL(local)
        namespace outer { namespace { KERNEL(nested) } }
        __device__ __noinline__ int helper() { return 1; }
        template <class T> __global__ void generic(T *x) { *x = helper(); }
        template __global__ void generic<int>(int *);
    """
    kernels = kernels_in("--debug -D N=2 'wide=generic<long long>'", cell)
    assert {name: kernel.name for name, kernel in kernels.items()} == {
        **{name: name for name in ("plain", "in_c", "local")},
        "nested": "outer::nested",
        "wide": "generic<long long>",
    }
    assert all(kernel.debug for kernel in kernels.values())
    twins = "namespace a { __global__ void f() {} } namespace b { __global__ void f() {} }"
    assert kernels_in("g=a::f -arch=compute_80", twins)["f"].name == "b::f"
    with pytest.raises(ValueError, match="two kernels"):
        kernels_in("", twins)
    with pytest.raises(ValueError, match="no kernel"):
        kernels_in("", "__device__ int x;")
    with pytest.raises(ValueError, match="not 'debug'"):
        kernels_in("debug", "__global__ void k() {}")


def names_in(line, cell):
    return {variable: repr(kernel)[16:-1] for variable, kernel in kernels_in(line, cell).items()}


def test_a_name_may_have_spaces():
    cell = "template <class T, int N = 1> __global__ void add(T *) {}"
    assert names_in("a=add<unsigned int> -DX=( b=add<long long, (1 + 1)> --debug", cell) == {
        "a": "add<unsigned int>(unsigned int*)",
        "b": "add<long long, (1 + 1)>(long long*)",
    }


@pytest.mark.parametrize("line", ["", "-arch=compute_80", "--debug"])
def test_a_string_is_no_kernel(line):
    cell = r'__global__ void k() { printf("\n.entry ghost .nv.constant0.other"); }'
    assert names_in(line, cell) == {"k": "k()"}


def test_overloads():
    cell = """__global__ void f(const float *) {} __global__ void f(unsigned *, int) {}
        template <class T> __global__ void g(T *) {} __global__ void g(bool) {}"""
    with pytest.raises(ValueError, match=r"`%%cuda other=f\(unsigned int\*, int\)`"):
        kernels_in("", cell)
    assert names_in("other=f(unsigned int*, int)", cell) == {
        "other": "f(unsigned int*, int)",
        "f": "f(const float*)",
        "g": "g(bool)",
    }
    assert names_in("a=f(const float *) b=g<int>", cell)["f"] == "f(unsigned int*, int)"


def test_cells(execute, engine):
    v4 = pytest.importorskip("nbformat").v4
    cells = [
        "%load_ext gpuprim\nimport gpuprim as gp",
        "%%cuda\n__global__ void broken() {\n    oops;\n}",
        '%%cuda\n__global__ void hello(int n) { printf("n is %d\\n", n); }',
        "hello[1, 1](5)",
        "gp.arange(3)",
        "%%cuda --device cpu\n__global__ void stray(int *x) {\n    x[3] = 1;\n}",
        "stray[1, 1](gp.zeros(3, 'i4', device='cpu'))",
    ]
    notebook = v4.new_notebook(cells=[v4.new_code_cell(cell) for cell in cells])
    outputs = [cell.outputs for cell in execute(notebook, allow_errors=True).cells]
    assert outputs[0] == outputs[2] == []
    assert outputs[1][0].traceback[0].startswith('kernel.cu(3): error: identifier "oops"')
    (launch,) = outputs[3]
    assert launch.text == "n is 5\n"
    assert f"<td>{engine}</td>" in outputs[4][0].data["text/html"]
    headline, code = outputs[6][0].traceback
    assert headline.startswith("KernelError: out_of_bounds in stray: thread (0, 0, 0)")
    assert code == "  line 3: x[3] = 1;"


def test_html(engine):
    page = gp.zeros((2000, 1024), "f4")._repr_html_()
    assert "<td>(2000, 1024)</td><td>float32</td><td>7.812 MiB</td>" in page
    assert len(page) < 700
    with np.printoptions(formatter={"int": lambda _: "<b>"}):
        assert "<b>" not in gp.arange(2)._repr_html_()
    timing = gp.benchmark(lambda: None)._replace(device_ms=0.0123, wall_ms=1234.5)
    assert "<td>12.3 µs</td><td>1,234 ms</td>" in timing._repr_html_()


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook(path, execute):
    notebook = pytest.importorskip("nbformat").read(path, 4)
    notebook.cells = [c for c in notebook.cells if "downloads" not in c.metadata.get("tags", [])]
    assert any("assert_matches(" in cell.source for cell in notebook.cells)
    outputs = [output for cell in execute(notebook).cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert [out for out in outputs if "warning" in out.get("text", "").lower()] == []
