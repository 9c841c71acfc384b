"""The examples in the docstrings and the manual, and the demo."""

import doctest
import operator
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import run_script

import gpuprim as gp

ROOT = Path(__file__).parents[2]
FUNCTIONS = [
    name
    for name in gp.__all__
    if callable(getattr(gp, name))
    and getattr(gp, name) is not getattr(np, name, None)
    and not name.endswith(("Error", "Array"))
]
FUNCTIONS += ["testing.assert_matches", "lib.stride_tricks.sliding_window_view"]
FUNCTIONS += ["random.default_rng"]
FUNCTIONS += [f"random.Generator.{name}" for name in vars(gp.random.Generator) if name[0] != "_"]
FUNCTIONS += [f"codec.{name}" for name in gp.codec.__all__]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if ">>>" in page.read_text()
]


@pytest.fixture(params=["cpu", pytest.param("cuda:0", marks=pytest.mark.gpu)])
def engine(request, monkeypatch):
    """The weakest way to choose a device, since some examples choose their own."""
    monkeypatch.setenv("GPUPRIM_DEVICE", request.param)
    return request.param


def run_examples(text, title, **names):
    test = doctest.DocTestParser().get_doctest(text, {"gp": gp, "np": np, **names}, title, title, 0)
    assert test.examples
    try:
        doctest.DebugRunner(optionflags=doctest.ELLIPSIS).run(test)
    except doctest.UnexpectedException as failure:
        raise failure.exc_info[1] from None
    except doctest.DocTestFailure as failure:
        pytest.fail(f"{failure.example.source}gave {failure.got}not {failure.example.want}")


@pytest.mark.parametrize("name", FUNCTIONS)
def test_docstring(name, engine):
    run_examples(operator.attrgetter(name)(gp).__doc__, name)


def test_an_unbuilt_checkout_says_what_to_run(tmp_path):
    (tmp_path / "gpuprim").mkdir()
    shutil.copy(gp.__file__, tmp_path / "gpuprim")
    command = [sys.executable, "-S", "-c", "import gpuprim"]
    assert b"pip install -e ." in subprocess.run(command, cwd=tmp_path, capture_output=True).stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, engine):
    if needed := {"pytorch.md": "torch", "dask.md": "dask"}.get(page.name):
        pytest.importorskip(needed)
    run_examples(page.read_text().replace("```", ""), page.name)


@pytest.mark.parametrize("module", ["dask", "torch"])
def test_the_docstrings_of_an_extra(module):
    names = (
        {"da": pytest.importorskip("dask.array")}
        if module == "dask"
        else {"torch": pytest.importorskip("torch")}
    )
    ours = names["gpd"] = pytest.importorskip(f"gpuprim.{module}")
    for name in ours.__all__:
        run_examples(
            getattr(ours, name).__doc__,
            name,
            **names,
            **{key: getattr(ours, key) for key in ours.__all__},
        )


def test_demo(engine):
    code = """
        import runpy, sys
        sys.argv[1:] = ["--size", "100000"]
        runpy.run_module("gpuprim", run_name="__main__")
    """
    printed = run_script(code, GPUPRIM_DEVICE=engine)
    assert f"on {engine}" in printed
    assert printed.count("  ok") == 6
