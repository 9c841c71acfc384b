"""What a reader needs to find their way: the index of functions, links and notebooks."""

import ast
import json
import operator
import re
from pathlib import Path

import pytest

import gpuprim as gp

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
MODULES = ("codec", "random", "testing", "lib.stride_tricks")


def names_in_the_index():
    names = set()
    for use in re.findall(r"(?m)^\| \[.*\| (.*) \|$", (ROOT / "docs/functions.md").read_text()):
        module, _, listed = use.rpartition("`: ")
        prefix = f"{module[1:]}." if module else ""
        names |= {prefix + name for name in re.findall(r"`([\w.]+)`", listed)}
    return names


def names_in_an_extra(module):
    """They are read from the source, since Dask or PyTorch may be missing."""
    source = (Path(gp.__file__).parent / module / "__init__.py").read_text()
    return ast.literal_eval(re.search(r"__all__ = (\[[^]]*])", source)[1])


def test_the_index_has_every_public_name_and_no_other():
    public = set(gp.__all__) - {module.partition(".")[0] for module in MODULES}
    for module in MODULES:
        public |= {f"{module}.{name}" for name in operator.attrgetter(module)(gp).__all__}
    for module in ("dask", "torch"):
        public |= {f"gpuprim.{module}.{name}" for name in names_in_an_extra(module)}
    assert names_in_the_index() == public


def prose_of(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    without_code = re.sub(r"`[^`\n]*`", "", prose_of(page))
    return [link for link in re.findall(r"\]\((\S+?)\)", without_code) if "://" not in link]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for link in links_of(page):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


def test_the_readme_leads_to_every_page_and_notebook():
    linked = {ROOT / link.partition("#")[0] for link in links_of(ROOT / "README.md")}
    assert {*ROOT.glob("docs/*.md"), *NOTEBOOKS} <= linked


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_saved_with_a_question_a_plot_and_an_answer(path):
    cells = json.loads(path.read_text())["cells"]
    assert "?**" in "".join(cells[0]["source"])
    assert any("image/png" in out.get("data", {}) for c in cells for out in c.get("outputs", []))
    assert "".join(cells[-1]["source"]).startswith("## The answer")
