import numpy as np
import pytest
from helpers import both_kinds, doubted
from numpy.testing import assert_allclose

import modelorder as mo
from modelorder import simulate
from modelorder._native import core
from modelorder.criteria import BYY

SPECTRUM = np.diag([9, 5, 2.2, 1.3, 1, 0.8, 0.6, 0.5])


def summary_of(X):
    return core.summarise_tables(
        X[None], None, None, False, np.array([2e-16]), False, True, (1, None)
    )


@pytest.mark.parametrize(
    ("kind", "criterion", "expected"),
    [
        (float, "vb", [757.526, 728.940, 711.663, 713.759, 720.418]),
        (float, "byy-o", [755.794, 718.173, 691.075, 686.528, 688.787]),
        (float, "byy-p", [758.375, 721.881, 695.646, 692.666, 697.163]),
        (float, "byy-ph", [754.409, 713.872, 685.303, 683.796, 687.968]),
        (float, BYY("p", form="literal"), [757.875, 772.965, 775.706, np.inf, np.inf]),
        (complex, "vb", [1235.407, 1177.510, 1142.085, 1145.359, 1156.414]),
        (complex, "byy-ph", [1231.945, 1152.109, 1096.173, 1087.260, 1092.099]),
    ],
)
def test_reference_values(kind, criterion, expected):
    found = mo.rank(
        cov=SPECTRUM.astype(kind), n_samples=50, center=False, criterion=criterion, max_order=4
    )
    assert_allclose(found.scores, expected, atol=0.01)


@both_kinds
@pytest.mark.parametrize("n_samples", [20, 400])
def test_the_variational_bound_never_falls(n_samples, is_complex):
    summary = summary_of(simulate.rank(n_samples, 15, is_complex=is_complex, rng=0))
    for order in range(1, 10):
        bounds = core.bound_trace(summary, 1 + is_complex, order, 1e-8).ravel()
        assert len(bounds) > 3
        assert np.diff(bounds).min() > -1e-9


@both_kinds
@pytest.mark.parametrize("priors", [0, 1])
@pytest.mark.parametrize("form", [0, 2])
def test_harmony_gradients_match_finite_differences(rng, priors, form, is_complex):
    def draw(*shape):
        return rng.standard_normal(shape) + (1j * rng.standard_normal(shape) if is_complex else 0)

    summary = summary_of(simulate.rank(60, 6, order=2, snr_db=6, is_complex=is_complex, rng=rng))
    point = [np.linalg.qr(draw(6, 2))[0], draw(2, 6) / 3, np.array([3.0, 1.5]), 1.2]
    gradients = core.harmony_at(summary, priors, form, *point)[1:]
    for block, direction in enumerate([draw(6, 2), draw(2, 6), rng.standard_normal(2), 1.0]):
        up, down = (
            core.harmony_at(
                summary,
                priors,
                form,
                *point[:block],
                point[block] + step * direction,
                *point[block + 1 :],
            )[0]
            for step in (1e-6, -1e-6)
        )
        assert (up - down) / 2e-6 == pytest.approx(
            np.vdot(gradients[block], direction).real, rel=1e-5
        )


@both_kinds
@pytest.mark.parametrize(
    "criterion", ["byy-o", "byy-p", "byy-ph", BYY("p", "literal"), BYY("ph", "nearest")], ids=str
)
def test_gradient_ascent_reaches_the_block_updates_point(criterion, is_complex):
    X = simulate.rank(100, 10, order=3, snr_db=[12, 10, 8], is_complex=is_complex, rng=1)
    fast, slow = (
        mo.rank(X, criterion=criterion, max_order=5, solver=solver).scores
        for solver in ("auto", "gradient")
    )
    assert_allclose(slow, fast, atol=0.02)


def test_when_every_fit_collapses_the_smallest_is_returned(rng):
    found = doubted(
        "collapsed",
        mo.rank,
        rng.standard_normal((100, 8)),
        criterion=BYY("o", "literal"),
        min_order=2,
    )
    assert found.order == 2
