import re
import subprocess
import sys
import warnings

import numpy as np
import pytest

import modelorder as mo

both_kinds = pytest.mark.parametrize("is_complex", [False, True], ids=["real", "complex"])
REMEDIES = {
    *("align", "average", "check", "convert", "count", "drop", "give", "mark", "pass", "raise"),
    *("resample", "split", "stay", "try", "use", "with"),
}


def unwarned(selector, *data, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", mo.ModelOrderWarning)
        return selector(*data, **options)


def doubted(code, selector, *data, **options):
    """The selection, which must raise exactly one warning and hold this diagnostic."""
    with pytest.warns(mo.ModelOrderWarning) as caught:
        found = selector(*data, **options)
    assert len(caught) == 1
    assert code in [doubt.code for doubt in found.diagnostics]
    return found


def assert_rate(hits, least):
    """The draws are seeded, so the bar is held as it stands."""
    assert np.mean(hits) >= least


def assert_clear(message, *subjects):
    """A refusal names the argument at fault, and ends by saying what to do."""
    cause, _, remedy = str(message).rpartition("; ")
    assert set(subjects) & set(re.findall(r"\w+", cause)), f"no argument is named: {message}"
    assert remedy.split()[0].strip(",") in REMEDIES, f"no remedy is named: {message}"


def assert_calibrated(z_scores):
    """Errors over their stated standard errors have unit variance, within four standard errors."""
    assert np.mean(np.square(z_scores)) == pytest.approx(1, abs=4 * np.sqrt(2 / np.size(z_scores)))


def run_python(code, **options):
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, timeout=300, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
