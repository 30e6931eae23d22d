import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
from helpers import unwarned
from test_selection import CASES

import modelorder as mo
from modelorder import simulate
from modelorder._native import core

every_selector = pytest.mark.parametrize(("selector", "batch"), CASES.values(), ids=CASES)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def render(axes):
    np.ravel(axes)[0].figure.savefig(io.BytesIO(), format="raw", dpi=40)


def test_printed_output():
    found = mo.polynomial(*simulate.polynomial(50, order=1, snr_db=10, rng=1))
    assert repr(found) == "Selection(polynomial, order=1, probability=0.89, criterion='auto')"
    assert str(found) == (
        "polynomial: order 1, probability 0.89 (criterion auto)\n"
        "Plausible at 90%: 1, 2.\n"
        "  power      coefficient\n"
        "      0     -5.33 ± 0.25\n"
        "      1  0.2159 ± 0.0088\n"
        "Noise of variance 0.774.\n"
        "Nats over the best:\n"
        "   order  auto   aic   bic   hqc   map\n"
        "       0  13.0  64.2  63.2  63.8  59.3\n"
        "       1   0.0   0.0   0.0   0.0   0.0\n"
        "       2   2.3   0.5   1.5   0.9   9.3\n"
        "       3   4.3   1.5   3.4   2.2  23.0\n"
        "  choice     1     1     1     1     1"
    )


@every_selector
@pytest.mark.parametrize("order", [0, 2])
def test_every_family_draws_its_evidence_and_its_fit(selector, batch, order):
    criterion, fit = unwarned(selector, batch[0], max_order=order).plot()
    render(criterion)
    assert criterion.lines[0].get_ydata()[order] == 0
    assert fit.has_data()


@every_selector
def test_a_batch_is_drawn_as_a_histogram_on_given_axes(selector, batch):
    ax = plt.subplots()[1]
    assert selector(batch).plot(ax=ax) is ax
    assert [bar.get_height() for bar in ax.patches] == [6]


@every_selector
def test_the_frame_holds_the_scores(selector, batch):
    found = selector(batch[0])
    assert list(found.to_frame()["auto"]) == list(found.scores)
    assert len(found.model.to_frame()) >= 2


@pytest.mark.parametrize("criterion", ["auto", "map"])
def test_display_starts_no_search(monkeypatch, criterion):
    found = mo.sinusoids(CASES["sinusoids"][1][0], criterion=criterion)
    monkeypatch.setattr(core, "select_sinusoids", None)
    monkeypatch.setattr(core, "trace_sinusoids", None)
    assert criterion in str(found)
    assert criterion in found.to_frame()
    assert len(found.plot()) == 2


def test_labels_stay_text(rng):
    label = r"<script>$\broken{$"
    found = mo.compare({label: np.ones(9), "other": None}, 5 + rng.standard_normal(9))
    assert "<script>" not in found._repr_html_()
    assert "&lt;script&gt;" in found._repr_html_()
    render(found.plot())


@pytest.mark.parametrize("snr_db", [0, [-5, 0, 5]])
def test_a_study_draws_curves_or_maps(snr_db):
    axes = mo.study(
        mo.rank,
        simulate.rank,
        {"n_samples": [30, 100, 300], "snr_db": snr_db, "order": 3},
        trials=10,
    ).plot()
    render(axes)
    assert np.size(axes) == (3 if snr_db == 0 else 4)
