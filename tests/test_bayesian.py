import numpy as np
import pytest
from helpers import both_kinds, doubted
from numpy.testing import assert_allclose

import modelorder as mo
from modelorder import simulate
from modelorder.criteria import BYY

SPECTRUM = np.diag([9, 5, 2.2, 1.3, 1, 0.8, 0.6, 0.5])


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
