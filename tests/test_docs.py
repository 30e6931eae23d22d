"""Runs every example: in the docstrings, in the manual and in the README."""

import doctest
import importlib
import pkgutil
import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import modelorder as mo

ROOT = Path(__file__).resolve().parents[1]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
MODULES = [
    module.name
    for module in pkgutil.walk_packages(mo.__path__, "modelorder.")
    if not re.search("_core|_cpu", module.name)
]
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
    if ">>>" in page.read_text()
]
pytestmark = pytest.mark.filterwarnings("ignore::modelorder.ModelOrderWarning")


def test_docstring_examples():
    results = [
        doctest.testmod(
            importlib.import_module(name), extraglobs={"mo": mo, "np": np}, optionflags=FLAGS
        )
        for name in MODULES
    ]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 50


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_manual_examples(page):
    text = re.sub(r"^```.*$", "", page.read_text(), flags=re.MULTILINE)
    test = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    result = doctest.DocTestRunner(optionflags=FLAGS).run(test)
    plt.close("all")
    assert result.failed == 0


def test_the_first_example_finds_the_year_and_the_factors(capsys):
    runpy.run_path(str(ROOT / "docs/example.py"), run_name="__main__")
    output = capsys.readouterr().out
    assert "2 f1" in output
    assert "rank: order" in output
