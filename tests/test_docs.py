"""The Python examples in the README, docs/ and examples/ run as they are written."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FENCED_PYTHON = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def code_of(page):
    """A page's Python blocks as one script, in which each line keeps its number."""
    text, script = page.read_text(encoding="utf-8"), ""
    for block in FENCED_PYTHON.finditer(text):
        script += "\n" * (text.count("\n", 0, block.start(1)) - script.count("\n")) + block[1]
    return script


PAGES = [page for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))] if code_of(page)]


def assert_runs(script, folder):
    """Run in a process of its own, where `demo/` is as in the checkout and new files do no harm."""
    shutil.copytree(ROOT / "demo", folder / "demo")
    done = subprocess.run([sys.executable, script], cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run(page, tmp_path):
    script = tmp_path / f"{page.name}.py"
    script.write_text(code_of(page), encoding="utf-8")
    assert_runs(script, tmp_path)


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda script: script.name)
def test_an_example_runs(script, tmp_path):
    assert_runs(script, tmp_path)
