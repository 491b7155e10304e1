"""The manual's code runs, and the layers import downwards."""

import ast
import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = re.findall(r"^\| `(_\w+)", (ROOT / "docs" / "architecture.md").read_text("utf-8"), re.M)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_code_and_links_in_the_manual(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    text = page.read_text("utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.S)), {})
    links = re.findall(r"\]\((?!http)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda p: p.name)
def test_examples_save_their_figure(script, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script))
    assert len(list(tmp_path.glob("*.png"))) == 1


def test_layers_import_only_those_above():
    package = ROOT / "python" / "complik"
    for path in set(package.rglob("*.py")) - {package / "__init__.py"}:
        layer = path.relative_to(package).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            modules += [node.module] if isinstance(node, ast.ImportFrom) else []
            for module in (name for name in modules if name.startswith("complik")):
                assert LAYERS.index(module.split(".")[1]) <= LAYERS.index(layer), path
