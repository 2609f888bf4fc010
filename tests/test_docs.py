"""The README, the docs, the examples and the notebooks all run, against a scripted server."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import langgraph_reflexion
from langgraph_reflexion import evaluators
from langgraph_reflexion.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(autouse=True)
def _checkout(ollama, monkeypatch):
    for folder in ("docs", "examples", "notebooks"):
        shutil.copytree(ROOT / folder, folder)
    monkeypatch.setenv("REFLEXION_MODEL", "ollama:scripted")


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_a_pages_code_runs_and_its_links_lead_somewhere(page):
    """`python` blocks run in order, as do the `reflexion` lines of `sh` blocks. `console` blocks need outside parts."""
    text, names = page.read_text("utf-8"), {"__name__": "docs"}
    for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for line in re.findall(r"^reflexion (.*)", code.replace("\\\n", ""), re.MULTILINE):
            with pytest.raises(SystemExit) as ending:
                main(shlex.split(line, comments=True))
            assert ending.value.code in {0, 1}, line
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", text):
        assert (target := page.parent / (path or page.name)).exists()
        assert not anchor or anchor in anchors_of(target)


def test_the_reference_names_everything_public():
    text = (ROOT / "docs/api.md").read_text("utf-8")
    options = langgraph_reflexion.ReflexionOptions.__dataclass_fields__
    assert [
        name for name in (*langgraph_reflexion.__all__, *evaluators.__all__, *options) if f"`{name}" not in text
    ] == []


@pytest.mark.parametrize("script", sorted(path.name for path in ROOT.glob("examples/*.py")))
def test_an_example_runs(script, capsys):
    runpy.run_path(f"examples/{script}")
    assert capsys.readouterr().out.strip()


@pytest.mark.parametrize("name", sorted(path.name for path in ROOT.glob("notebooks/*.ipynb")))
def test_a_notebook_runs(name, ollama):
    done = subprocess.run(
        [Path(sys.executable).with_name("jupyter-execute"), f"notebooks/{name}"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]
    assert ollama.requests
