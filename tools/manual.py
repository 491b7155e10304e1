"""Write the generated parts of the manual: docs/api.md and docs/figures/.

    python tools/manual.py            # both
    python tools/manual.py api
    python tools/manual.py figures

A page's figure is the last plot that its code draws above the link to it.
"""

import argparse
import contextlib
import inspect
import io
import re
import textwrap
from functools import cached_property
from pathlib import Path
from types import FunctionType
from typing import Any

import complik as cl

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
WIDTH = 100
PROPERTIES = (property, cached_property)
PREFACE = """\
# API reference

`python tools/manual.py api` writes this page from the signatures and docstrings.

Models have the [shared methods](#shared-by-models), and fits those of [`Fit`](#fit). Any other
member that several classes inherit is described at the first of them. Wherever they appear,
`missing=` is `"drop"` or `"raise"` ([Data](data.md#values)), and `ax=` is the matplotlib axes to
draw on, by default those of a new figure."""
#: The arguments that the preface describes.
EVERYWHERE = ("missing", "ax")
SHARED = ("fit", "param_names", "score", "loglik", "hessian", "minimize_args", "simulate", "a")

#: An argument's name, its type and its description.
Field = tuple[str, str, str]


def prose(text: str) -> str:
    """Turn a docstring's paragraphs into Markdown, one to a line."""
    paragraphs = text.replace("``", "`").strip().split("\n\n")
    return "\n\n".join(" ".join(paragraph.split()) for paragraph in paragraphs)


def read_docstring(thing: Any) -> tuple[str, dict[str, list[Field]]]:
    """Split a numpydoc docstring into its opening text and its sections' fields."""
    opening, *rest = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(thing) or "", flags=re.M)
    sections: dict[str, list[Field]] = {}
    for title, body in zip(rest[::2], rest[1::2], strict=True):
        sections[title] = []
        for head, text in re.findall(r"^(\S.*)\n?((?: +.*\n?)*)", body, re.M):
            name, _, kind = head.partition(" : ")
            sections[title].append((name, prose(kind), prose(text)))
    return prose(opening), sections


def arguments(function: Any) -> list[str]:
    """List a function's arguments with their defaults, and without `self` or annotations."""
    given = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in given if p.name != "self"]
    text = str(inspect.Signature(bare))[1:-1].replace("'", '"')
    return text.split(", ") if text else []


def call(name: str, function: Any) -> str:
    return f"{name}({', '.join(arguments(function))})"


def fenced(line: str) -> str:
    """Fence a signature as py, since the tests run whatever is fenced as python."""
    lines = textwrap.wrap(line, WIDTH, subsequent_indent="    ", break_on_hyphens=False)
    return "\n".join(["```py", *lines, "```"])


def bullet(field: Field) -> str:
    name, kind, text = field
    kind = re.sub(r'"[^"]*"', r"`\g<0>`", kind.replace("`", "")).replace("{", "").replace("}", "")
    return f"- `{name}`" + (f" ({kind})" if kind else "") + (f": {text}" if text else "")


def owner(cls: type, name: str) -> type:
    return next(base for base in cls.__mro__ if name in vars(base))


def members(cls: type) -> list[str]:
    """List the public methods and properties that the library gives a class."""
    kinds = (*PROPERTIES, classmethod, staticmethod, FunctionType)
    return [
        name
        for name in dir(cls)
        if not name.startswith("_") and isinstance(inspect.getattr_static(cls, name), kinds)
    ]


def is_constructor(cls: type, name: str) -> bool:
    return isinstance(inspect.getattr_static(cls, name), classmethod | staticmethod)


def takes_arguments(cls: type) -> bool:
    """Whether users call the class itself, and not only a constructor such as `from_arrays`."""
    if cls in (cl.Fit, cl.Summary, cl.TestResult) or issubclass(cls, Exception):
        return False
    return not arguments(cls)[0].startswith("*")


def link(name: str) -> str:
    return f"[`{name}`](#{name.lower()})"


class Reference:
    """The page's blocks, and what they have described so far."""

    def __init__(self) -> None:
        self.exports = {name: getattr(cl, name) for name in sorted(cl.__all__, key=str.lower)}
        self.models = [thing for thing in self.exports.values() if hasattr(thing, "fit")]
        self.blocks = [PREFACE]
        #: For a member and the class that defines it, the heading under which it stands.
        self.places: dict[tuple[type, str], str] = {}

    def describe(self, thing: Any, lead: str = "") -> None:
        """Add a docstring, less the arguments that have only a name and a plain type."""
        opening, sections = read_docstring(thing)
        self.blocks.append(f"{lead} {opening}".strip())
        lines = [
            bullet((name, kind, text))
            for name, kind, text in sections.get("Parameters", [])
            if name not in EVERYWHERE and (text or "{" in kind)
        ]
        lines += map(bullet, sections.get("Attributes", []))
        for title in ("Returns", "Raises"):
            lines += [
                f"- {title} {kind}: {text}" for kind, _, text in sections.get(title, []) if text
            ]
        if lines:
            self.blocks.append("\n".join(lines))

    def add_members(self, cls: type, prefix: str, heading: str, common: str = "") -> None:
        """Add a class's members; for one that stands elsewhere, a link, unless it is common."""
        elsewhere: dict[str, list[str]] = {}
        for name in sorted(members(cls), key=lambda name: not is_constructor(cls, name)):
            label = f"{cls.__name__ if is_constructor(cls, name) else prefix}.{name}"
            key, member = (owner(cls, name), name), getattr(cls, name)
            if key in self.places:
                elsewhere.setdefault(self.places[key], []).append(f"`{label}`")
                continue
            self.places[key] = heading
            if is_constructor(cls, name):
                self.blocks.append(fenced(call(label, member)))
                self.describe(member)
            else:
                shown = label if isinstance(member, PROPERTIES) else call(label, member)
                self.describe(member, f"**`{shown}`**")
        for place, labels in elsewhere.items():
            if place != common:
                self.blocks.append(f"{', '.join(labels)}: as for {link(place)}.")

    def add_shared(self) -> None:
        """Add the members that most models inherit, and say which models lack them."""
        self.blocks.append("## Shared by models")
        for name in SHARED:
            base = owner(cl.MultivariateProbit, name)
            self.places[base, name] = "shared"
            member, label = getattr(base, name), f"model.{name}"
            shown = label if isinstance(member, PROPERTIES) else call(label, member)
            self.describe(member, f"**`{shown}`**")
            if without := [f"`{m.__name__}`" for m in self.models if not hasattr(m, name)]:
                self.blocks.append(f"Not in {', '.join(without)}.")

    def add_export(self, name: str) -> None:
        thing = self.exports[name]
        self.blocks.append(f"### {name}")
        if not inspect.isclass(thing) or takes_arguments(thing):
            self.blocks.append(fenced(call(name, thing)))
        self.describe(thing)
        if thing in self.models:
            self.add_members(thing, "model", name, common="shared")
            self.add_members(getattr(thing, "_fit_type", cl.Fit), "fit", name, common="Fit")
        elif inspect.isclass(thing):
            self.add_members(thing, name.lower(), name)

    def text(self) -> str:
        models = [model.__name__ for model in self.models]
        results = ["Fit", "Summary", "TestResult", "FitError", "InputError"]
        rest = [name for name in self.exports if name not in models + results]
        parts = {
            "Results and errors": results,
            "Models": models,
            "Neighbours, pairs and variances": [name for name in rest if name[0].isupper()],
            "Functions": [name for name in rest if name[0].islower()],
        }
        rows = [f"| {title} | {', '.join(map(link, names))} |" for title, names in parts.items()]
        self.blocks.append("\n".join(["| part | names |", "| --- | --- |", *rows]))
        self.add_shared()
        for title, names in parts.items():
            self.blocks.append(f"## {title}")
            for name in names:
                self.add_export(name)
        return "\n\n".join(self.blocks) + "\n"


def api_page() -> str:
    """Return the text of docs/api.md."""
    return Reference().text()


def illustrated_pages() -> list[Path]:
    pages = sorted(DOCS.glob("*.md"))
    return [page for page in pages if f"](figures/{page.stem}.png)" in page.read_text("utf-8")]


def draw_figure(page: Path, folder: Path) -> Path:
    """Run a page's code down to its figure, and save the last plot with a small palette."""
    from matplotlib import pyplot
    from PIL import Image

    above = page.read_text("utf-8").partition(f"](figures/{page.stem}.png)")[0]
    code = "\n".join(re.findall(r"```python\n(.*?)```", above, re.S))
    pyplot.switch_backend("Agg")
    pyplot.close("all")
    picture, path = io.BytesIO(), folder / f"{page.stem}.png"
    with (
        contextlib.chdir(ROOT),
        contextlib.redirect_stdout(io.StringIO()),
        pyplot.rc_context({"figure.figsize": (5.6, 3.6)}),
    ):
        exec(code, {})
        if not pyplot.get_fignums():
            raise ValueError(f"{page.name} draws nothing above its figure.")
        pyplot.gcf().savefig(picture, format="png", dpi=100, bbox_inches="tight")
    pyplot.close("all")
    Image.open(picture).convert("RGB").quantize(160, Image.Quantize.MAXCOVERAGE).save(
        path, optimize=True
    )
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description="Write docs/api.md and docs/figures/.")
    parser.add_argument("part", nargs="?", choices=["api", "figures"], help="the default is both")
    part = parser.parse_args().part
    if part != "figures":
        (DOCS / "api.md").write_text(api_page(), "utf-8", newline="\n")
    if part != "api":
        for page in illustrated_pages():
            path = draw_figure(page, DOCS / "figures")
            print(f"{path.relative_to(ROOT)}: {path.stat().st_size / 1000:.0f} kB", flush=True)


if __name__ == "__main__":
    main()
