"""Instruction sets, threads, interrupts, memory and limits. Each runs in a process of its own."""

import os
import platform
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import assert_clear, run_python
from numpy.testing import assert_array_equal
from test_selection import CASES

import modelorder as mo
from modelorder._native import instruction_set, runnable_builds

PRELUDE = "import numpy as np, modelorder as mo, warnings; warnings.simplefilter('ignore')\n"
# A sanitizer's shadow memory and quarantine defeat limits on memory.
unsanitized = pytest.mark.skipif(
    "san" in os.environ.get("LD_PRELOAD", ""), reason="under a sanitizer"
)


@pytest.mark.parametrize("build", [name for name in runnable_builds() if name != instruction_set])
def test_the_other_instruction_sets_match_the_reference(build):
    tests = Path(__file__).with_name("test_reference.py")
    code = (
        "import modelorder, pytest; modelorder.show_config(); "
        f"raise SystemExit(pytest.main(['-q', {str(tests)!r}]))"
    )
    assert f"instruction set: {build}" in run_python(
        code, env=os.environ | {"MODELORDER_ISA": build}
    )


@unsanitized
@pytest.mark.skipif(
    platform.machine() != "x86_64"
    or not shutil.which("qemu-x86_64")
    or "baseline" not in runnable_builds(),
    reason="needs qemu-user and the baseline build",
)
def test_a_processor_without_avx2_gets_the_baseline_build():
    code = (
        PRELUDE + "mo.show_config(); print(mo.sinusoids(mo.simulate.sinusoids(256, rng=0)).order)"
    )
    command = ["qemu-x86_64", "-cpu", "Nehalem", sys.executable, "-c", code]
    # An old NumPy's OpenBLAS misreads the emulated processor.
    environment = os.environ | {"MODELORDER_ISA": "", "OPENBLAS_CORETYPE": "Nehalem"}
    output = subprocess.check_output(command, text=True, env=environment)
    assert "instruction set: baseline (available: baseline)" in output
    assert output.endswith("3\n")


def test_importing_needs_only_numpy():
    code = (
        "import sys, numpy; before = set(sys.modules); "
        "import modelorder; print(*set(sys.modules) - before)"
    )
    packages = {name.partition(".")[0] for name in run_python(code).split()}
    assert packages - sys.stdlib_module_names <= {"modelorder", "numpy"}


def test_arrays_need_no_library_for_frames():
    code = (
        "mo.sinusoids([1, 0, 2, 5, 3], t=np.arange(5).astype('M8[D]')); mo.rank(np.ma.ones((5, 3)))"
    )
    assert run_python(f"{PRELUDE}{code}; import sys; print('narwhals' in sys.modules)") == "False\n"


def test_a_missing_optional_package_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match=r"modelorder\[pandas\]"):
        mo.polynomial(None, [1, 2, 3, 4]).to_frame()


def test_python_threads_may_share_the_library_and_a_selection():
    calls = [(selector, batch, selector(batch)) for selector, batch in CASES.values()] * 4
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(
            lambda call: (call[0](call[1], workers=2).scores, call[2].using("caic").order), calls
        )
        for (scores, orders), (selector, batch, found) in zip(results, calls, strict=True):
            assert_array_equal(scores, found.scores)
            assert_array_equal(orders, selector(batch, criterion="caic").order)


def test_threads_share_one_chirp_grid_and_numpys_lapack():
    y, tables = mo.simulate.chirp(300, order=0, rng=0), mo.simulate.rank(300, 110, trials=4, rng=0)
    assert_array_equal(mo.chirp(y, workers=3).scores, mo.chirp(y).scores)
    assert_array_equal(mo.rank(tables, workers=3).scores, mo.rank(tables).scores)


@unsanitized
def test_threads_work_after_a_fork():
    code = """
import os
y = mo.simulate.sinusoids(128, trials=300, rng=0)
orders = mo.sinusoids(y, workers=2).order
if os.fork() == 0:
    os._exit(0 if (mo.sinusoids(y, workers=2).order == orders).all() else 1)
print(os.wait()[1])
"""
    assert run_python(PRELUDE + code) == "0\n"


@pytest.mark.parametrize(
    "call",
    [
        "mo.chirp(noise.reshape(-1, 256) + 0j, workers=2)",
        "mo.sinusoids(noise, criterion='aic', max_order=900)",
        "mo.rank(noise.reshape(-1, 512), criterion='aic', noise='diagonal', max_order=400)",
    ],
)
def test_ctrl_c_abandons_a_call_that_would_take_minutes(call):
    code = f"""
import signal, time
noise = np.random.default_rng(0).standard_normal(2**22)
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.5)
start = time.monotonic()
try:
    {call}
except KeyboardInterrupt:
    print(time.monotonic() - start < 10, mo.polynomial(None, [1, 2, 3, 4]).order)
"""
    assert run_python(PRELUDE + code) == "True 1\n"


@pytest.mark.parametrize("generator", ["mo.simulate.sinusoids", "one_at_a_time"])
def test_ctrl_c_ends_a_study_and_its_threads(generator):
    code = f"""
import signal, threading, time
one_at_a_time = lambda n_samples, order, rng: rng.standard_normal(n_samples)
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 1)
grid = dict(n_samples=[4000, 4001], order=0)
start = time.monotonic()
try:
    mo.study(mo.sinusoids, {generator}, grid, criteria="aic", options=dict(max_order=99), workers=2)
except KeyboardInterrupt:
    while threading.active_count() > 1:
        time.sleep(0.01)
    print(time.monotonic() - start < 10)
"""
    # Left to finish, each task would take minutes.
    assert run_python(PRELUDE + code) == "True\n"


@pytest.mark.parametrize(
    "call", ["mo.sinusoids(y[:4, :256], workers=2)", "mo.rank(y[:, :110], criterion='bic')"]
)
def test_the_interpreter_may_exit_beside_a_daemon_thread(call):
    code = f"""
import threading, time
y = np.random.default_rng(0).standard_normal((300, 300))
threading.Thread(target=lambda: [{call} for _ in range(10**7)], daemon=True).start()
time.sleep(0.2)
print("leaving")
"""
    for _ in range(3):
        assert run_python(PRELUDE + code) == "leaving\n"


@unsanitized
def test_memory_does_not_grow_over_many_calls():
    code = """
import resource
rng, peaks = np.random.default_rng(0), []
for call in range(20000):
    y = rng.standard_normal(rng.integers(40, 400))
    [mo.sinusoids, mo.autoregression, lambda y: mo.polynomial(None, y),
     lambda y: mo.rank(y[:40].reshape(8, 5))][call % 4](y).model
    if call in (2000, 19999):
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
print(peaks[1] - peaks[0])
"""
    assert int(run_python(PRELUDE + code)) < 4000  # kilobytes


@unsanitized
@pytest.mark.parametrize(
    "call",
    [
        "mo.sinusoids(y, t=np.sort(y), band=(0, 1e12))",
        "mo.sinusoids(y, t=np.r_[np.arange(99), 1e15])",
        "mo.sinusoids(huge(10**10))",
        "mo.chirp(huge(10**10))",
        "mo.polynomial(None, huge(10**10))",
        "mo.autoregression(huge(10**5), max_order=40000)",
        "mo.regression(huge(10**5, 10**5), huge(10**5))",
        "mo.vector_autoregression(huge(10**5, 10**5))",
        "mo.rank(huge(10**5, 10**5))",
        "mo.rank(cov=huge(10**5, 10**5), n_samples=10**6)",
        "mo.Covariance(huge(10, 10**6))",
    ],
)
def test_input_past_a_limit_is_refused_before_anything_large_is_made(call):
    code = f"""
import resource
resource.setrlimit(resource.RLIMIT_AS, (2**32, 2**32))
y = np.random.default_rng(0).standard_normal(100)
huge = lambda *shape: np.broadcast_to(np.int8(1), shape)
try:
    {call}
except ValueError as error:
    print(error)
"""
    message = run_python(PRELUDE + code, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    assert_clear(message, "y", "X", "Y", "H", "cov", "chunk", "band", "max_order")
    assert re.search("limit|at most|1 to", message)
