"""The manual's generated parts are current, and its tables name what exists."""

import inspect
import re
from pathlib import Path

import pytest

import complik as cl
from tools import manual

MODELS = [name for name in cl.__all__ if hasattr(getattr(cl, name), "fit")]


def read(name):
    return (manual.DOCS / name).read_text("utf-8")


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)
    headings = re.findall(r"^#+ (.*)", prose, re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_reference_is_what_the_generator_gives():
    assert read("api.md") == manual.api_page(), "Run: python tools/manual.py api"


def test_the_reference_has_every_name():
    assert sorted(re.findall(r"^### (.*)", manual.api_page(), re.M)) == sorted(cl.__all__)


def test_every_model_can_be_chosen():
    assert [name for name in MODELS if f"`{name}`" not in read("choosing.md")] == []


def test_the_calls_for_r_users_exist():
    page = read("from-r.md")
    for path, given in re.findall(r"`cl\.([\w.]+)(?:\((.*?)\))?`", page):
        thing = cl
        for name in path.split("."):
            thing = getattr(thing, name)
        assert set(re.findall(r"(\w+)=", given)) <= set(inspect.signature(thing).parameters), path
    fits = [getattr(getattr(cl, name), "_fit_type", cl.Fit) for name in MODELS]
    for name in re.findall(r"`fit\.(\w+)", page):
        assert any(hasattr(fit, name) for fit in fits), name


@pytest.mark.parametrize("name", ["api.md", "choosing.md", "from-r.md"])
def test_links_reach_their_headings(name):
    for target, anchor in re.findall(r"\]\(([\w-]+\.md)?#([^)]+)\)", read(name)):
        assert anchor in anchors(manual.DOCS / (target or name)), (target, anchor)


def test_each_family_has_one_small_figure():
    families = {Path(x).stem for x in re.findall(r"`\]\((\w+\.md)", read("choosing.md"))}
    figures = list(manual.DOCS.glob("figures/*.png"))
    assert families <= {page.stem for page in manual.illustrated_pages()}
    assert {x.stem for x in figures} == {page.stem for page in manual.illustrated_pages()}
    assert [x.name for x in figures if x.stat().st_size > 40_000] == []


def test_a_figure_is_drawn_from_its_page(tmp_path):
    assert manual.draw_figure(manual.DOCS / "quasi.md", tmp_path).read_bytes()[1:4] == b"PNG"
