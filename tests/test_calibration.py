from functools import partial

import numpy as np
import pytest

from calibration import declared
from calibration.grids import GRIDS, families_of
from calibration.scoring import as_good_as_best, beside, measured, under
from calibration.simulators import KINDS
from calibration.tables import PRIOR, training


def test_every_fitted_constant_has_a_grid_and_every_step_a_simulator():
    constants = declared.constants()
    assert constants.keys() == GRIDS.keys()
    assert all(constant.value in GRIDS[name] for name, constant in constants.items())
    served = {family for name in [*constants, *declared.steps()] for family in families_of(name)}
    assert served == {kind.family for kind in KINDS}


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
def test_the_default_rule_is_often_right_on_every_kind(kind):
    assert (
        measured(kind._replace(lengths=kind.lengths[1:2]), partial(beside, ["bic"]), 16, 0)[
            1
        ].mean()
        > 0.25
    )


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("tones with outliers", {"sinusoids.outliers": 0}),
        ("a constant in red noise", {"nested.white_prior": 1}),
        ("classes in one unit", {"classifier.shrinkage": 1e6}),
    ],
)
def test_an_override_reaches_the_rule_and_does_not_outlive_its_trial(name, setting):
    (kind,) = (kind for kind in KINDS if kind.name == name)
    before, changed, after = measured(kind, partial(under, [{}, setting, {}]), 10, 0).sum((1, 2))
    assert changed < before == after


def test_a_value_is_dropped_only_if_it_is_clearly_beaten():
    right = np.arange(1000) < np.array([[700], [900], [898]])
    assert as_good_as_best(1.0 * right) == [1, 2]


def test_a_fit_is_written_into_its_own_declaration(tmp_path):
    source = tmp_path / "rule.cpp"
    source.write_text('Fitted kA{"rule.a", 0.5};\n_B = Fitted("rule.b", 0.5)')
    declared.rewrite(source, "rule.b", 3)
    assert source.read_text() == 'Fitted kA{"rule.a", 0.5};\n_B = Fitted("rule.b", 3)'


def test_the_scorers_weights_belong_to_the_cores_features():
    stated = training.WEIGHTS.read_text().splitlines()[1].partition(": ")[2].split()
    np.testing.assert_allclose(
        training.fingerprint(),
        np.array(stated, float),
        atol=2e-3,
        err_msg="run calibration train --write",
    )


def test_a_scorer_can_learn_the_prior():
    examples = training.Examples.joined(
        training.examples_of(name, [0], int(np.ceil(10 * kind.weight)))
        for name, kind in PRIOR.items()
    )
    fresh = training.examples_of("questionnaires", [1], 200, thin=False)
    assert np.isfinite(examples.features).all()
    assert training.marks(training.fitted(examples, 0, epochs=40), fresh)[0] > 0.55
