"""The shape of the package, and the recipe for a new family that the manual gives."""

import ast
import graphlib
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import modelorder as mo
from modelorder._input.batch import screen_series, series
from modelorder._native import core
from modelorder._result.candidates import Candidates
from modelorder._result.model import Model
from modelorder._result.problem import Common, Problem
from modelorder._result.selection import select

PACKAGE = Path(mo.__file__).parent
FAMILIES = {path.parent for path in PACKAGE.glob("*/selector.py")}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            for name in [node.module] if node.module else [each.name for each in node.names]:
                target = path.parents[node.level - 1].joinpath(*name.split("."))
                yield target / "__init__.py" if target.is_dir() else target.with_suffix(".py")


def test_no_import_runs_in_a_circle_or_from_the_results_to_a_family():
    graph = {path: set(imports(path)) for path in PACKAGE.rglob("*.py")}
    graphlib.TopologicalSorter(graph).prepare()
    shared = [path for path in graph if path.parent.name in ("_result", "_input")]
    assert shared
    assert not FAMILIES & {used.parent for path in shared for used in graph[path]}


@pytest.mark.parametrize("folder", sorted(FAMILIES), ids=lambda folder: folder.name)
def test_every_family_has_the_same_files(folder):
    assert {"selector", "problem", "model", "view"} <= {path.stem for path in folder.glob("*.py")}


def test_the_stub_names_what_the_core_has():
    stub = (PACKAGE / "_core_baseline.pyi").read_text()
    names = {name for name in vars(core) if not name.startswith("_")}
    assert set(re.findall(r"^(?:def )?(\w+)[:(]", stub, re.MULTILINE)) == names


@dataclass(frozen=True)
class PairModel(Model):
    pair: tuple

    def _columns(self):
        return {"part": ["p", "q"], "order": self.pair}


class PairProblem(Problem):
    """Its candidates are pairs, and the data is their scores."""

    family, criteria = "pairs", ("auto",)
    draw = staticmethod(lambda model, ax: ax.plot(model.pair))

    def evidence(self, criterion):
        raise NotImplementedError

    def own_candidates(self, criterion):
        orders = np.fromiter([(0, 0), (0, 1), (1, 0), (1, 1)], object)
        return Candidates(criterion, orders, self.data["y"], self.data["y"].argmin(1))

    def doubts(self, chosen):
        return ()

    def checked_order(self, order):
        return order

    def model(self, criterion, order):
        return PairModel(order)


def pairs(probabilities):
    data = series(-np.log(probabilities), None, None)
    layout, _ = screen_series(data, 4, "raise")
    return select(PairProblem(Common(), layout, {"y": data.values}, 1, "", None), "auto")


def test_a_family_whose_orders_are_pairs_needs_nothing_of_the_shared_code():
    found = pairs([0.04, 0.35, 0.6, 0.01])
    assert found.order == found.model.pair == (1, 0)
    assert [found.plausible(level) for level in (0.5, 0.9, 0.96)] == [
        ((1, 0),),
        ((0, 1), (1, 0)),
        ((0, 0), (0, 1), (1, 0)),
    ]
    assert "order (1, 0), probability 0.60" in str(found)
    assert found.to_frame()["auto"].idxmin() == (1, 0)
    assert len(found.plot()) == 2
    batch = pairs([[0.04, 0.35, 0.6, 0.01], [0.97, 0.01, 0.01, 0.01]])
    assert [each.order for each in batch] == list(batch.order) == [(1, 0), (0, 0)]
    assert list(batch.plausible()) == [((0, 1), (1, 0)), ((0, 0),)]
    assert "(1, 0)" in str(batch)
