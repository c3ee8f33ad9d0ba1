"""The docs' examples run: each page's blocks in order, in one namespace and an empty folder."""

import doctest
import inspect
import pkgutil
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

from dynobs import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(<!-- not run -->\n+)?```(\w*)\n(.*?)```", re.DOTALL)
DIRECTIVE = re.compile(r"^::: (\S+)(?:\n +options:\n +members: (.*))?", re.MULTILINE)


@pytest.mark.filterwarnings("ignore::dynobs.inference.FitWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for skipped, language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python" and not skipped:
            exec(compile(code, page.name, "exec"), namespace)
        for line in code.replace("\\\n", " ").splitlines():
            if language == "bash" and not skipped and line.startswith("dynobs "):
                assert cli.run(shlex.split(line, comments=True)[1:]) == 0, line
            if language == "bash" and not skipped and line.startswith("python examples/"):
                runpy.run_path(line.split()[1], run_name="__main__")
    for function in documented_functions(page):
        examples = doctest.DocTestParser().get_examples(inspect.getdoc(function) or "")
        assert examples, f"{function.__qualname__} has no example"
        own = dict(namespace)
        for example in (each for each in examples if doctest.SKIP not in each.options):
            exec(compile(example.source, function.__qualname__, "exec"), own)


def documented_functions(page):
    """Those that the page takes from docstrings: alone, as a class's members or as a module's."""
    for name, members in DIRECTIVE.findall(page.read_text("utf-8")):
        found = pkgutil.resolve_name(name)
        names = re.findall(r"\w+", members) or getattr(found, "__all__", [])
        yield from filter(inspect.isfunction, [found, *(getattr(found, each) for each in names)])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text("utf-8"))
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
