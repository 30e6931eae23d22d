"""Fits the scorer to the core's own features of tables from the prior, and writes its weights."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from statsmodels.regression.quantile_regression import QuantReg
from threadpoolctl import threadpool_limits

from modelorder._native import core
from modelorder._rank.sparse import sparse_rows
from modelorder._result.problem import first_row

from ..declared import ROOT
from ..kinds import Rng
from .draws import Draw, chance, count_between, drawn, gaussian, sampled, share_of

WEIGHTS = ROOT / "cpp/modelorder/rank/weights.inc"
_WIDTHS = (64, 32)
_EPOCHS, _BATCH, _RATE, _DECAY = 45, 192, 8e-3, 0.02
_TEACHERS, _JITTER = 4, 0.12  # the second in deviations of a feature, at most
_OF_TABLE = 20  # the features that come before those of the spectra
_CHUNK = 250  # tables from one seed
_STRAYS = 4  # counts far from the truth that stand in for the rest of a long spectrum
_FLOOR_COUNT, _IS_NONE = 8, 12  # the features: ln(1 + the count above a flat floor); the count is 0
_LARGEST_NOISE = (5000, 100)  # rows and columns, past which the caution stays as it is
_FALSE_ALARMS = 0.007  # which leaves room under 1% for the error of a smooth fit


class Examples(NamedTuple):
    """The candidates of many tables, end to end."""

    features: Any
    log_weights: Any  # how many candidates each stands for
    is_true: Any  # or how probably
    sizes: Any  # of each table

    @classmethod
    def joined(cls, parts: Iterable[Examples]) -> Examples:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def starts(self) -> Any:
        return self.sizes.cumsum() - self.sizes

    def tables(self, which: Any, starts: Any) -> Examples:
        sizes = self.sizes[which]
        rows = np.arange(sizes.sum()) + np.repeat(starts[which] - sizes.cumsum() + sizes, sizes)
        return Examples(self.features[rows], self.log_weights[rows], self.is_true[rows], sizes)


def judged(draw: Draw) -> dict[str, Any]:
    """What the core makes of a draw, features included."""
    _, values, freedom = draw
    given: dict[str, Any] = {"center": freedom is None and values.dtype.kind != "c"}
    given |= {"noise": "auto", "with_features": True}
    if freedom and freedom >= values.shape[1]:
        values, given["n_rows"] = values.T @ values.conj(), np.array([float(freedom)])
    if sparse.issparse(values):
        table = first_row(sparse_rows(values))
        found = core.select_sparse_rank(n_columns=values.shape[1], **table, **given)
    else:
        found = core.select_rank(values=values[None], **given)
    return {name: rows[0] for name, rows in found.items()}


def _thinned(rng: Rng, features: Any, count: int) -> tuple[Any, Any]:
    """Keeps the first counts, the last, and those near the truth or the floor; draws the others."""
    counts = np.arange(len(features))
    is_kept = (counts < 8) | (abs(counts - count) <= 2) | (counts == counts[-1])
    is_kept |= abs(counts - np.expm1(features[0, _FLOOR_COUNT])) < 1.5
    others = rng.permutation(counts[~is_kept])
    kept = np.r_[counts[is_kept], others[:_STRAYS]]
    return kept, np.where(is_kept[kept], 0, np.log(max(len(others) / _STRAYS, 1)))


def examples_of(name: str, seed: Sequence[int], size: int, thin: bool = True) -> Examples:
    rng = np.random.default_rng([zlib.crc32(name.encode()), *seed])
    parts: list[Examples] = []
    with threadpool_limits(1):
        while len(parts) < size:
            draw = drawn(rng, name)
            features = judged(draw)["features"]
            # A table with no noise is settled before the score.
            if draw.order < len(features):
                kept, log_weights = (
                    _thinned(rng, features, draw.order)
                    if thin
                    else (np.arange(len(features)), np.zeros(len(features)))
                )
                parts.append(
                    Examples(
                        features[kept].astype("f4"),
                        log_weights.astype("f4"),
                        kept == draw.order,
                        [len(kept)],
                    )
                )
    return Examples.joined(parts)


def simulated(
    names: Iterable[str], tables: int, seed: int, thin: bool = True
) -> dict[str, Examples]:
    """Each kind's share of so many tables."""
    with ProcessPoolExecutor() as pool:
        jobs = {}
        for name in names:
            size = max(round(tables * share_of(name)), 1)
            jobs[name] = [
                pool.submit(examples_of, name, (seed, thin, first), min(_CHUNK, size - first), thin)
                for first in range(0, size, _CHUNK)
            ]
        return {name: Examples.joined(job.result() for job in own) for name, own in jobs.items()}


class Scorer(NamedTuple):
    low: Any
    high: Any
    layers: list[Any]  # each of shape (inputs + 1, units), with the biases last
    caution: Any  # what each of `_shape_terms` adds to the log odds of no factor

    def __call__(self, features: Any) -> Any:
        logits = _activations(self.layers, features.clip(self.low, self.high))[-1][:, 0]
        return logits + features[:, _IS_NONE] * (_shape_terms(features) @ self.caution).clip(0)


def _shape_terms(features: Any) -> Any:
    """Smooth in the logarithms of the sides, with steps for two columns and for three."""
    rows, columns, is_complex = np.minimum(features[:, :3], [*np.log(_LARGEST_NOISE), 1]).T
    squares = rows**2, rows * columns, columns**2
    return np.stack([rows**0, rows, columns, *squares, is_complex, columns < 1, columns < 1.2], 1)


def _activations(layers: list[Any], inputs: Any) -> list[Any]:
    found = [inputs]
    for layer in layers:
        sums = found[-1] @ layer[:-1]
        sums += layer[-1]
        found.append(sums if layer is layers[-1] else np.maximum(sums, 0, out=sums))
    return found


def softmax(logits: Any, examples: Examples) -> Any:
    starts, sizes = examples.starts, examples.sizes
    odds = np.exp((logits - np.maximum.reduceat(logits, starts).repeat(sizes)).clip(-30))
    return odds / np.add.reduceat(odds, starts).repeat(sizes)


def _gradients(layers: list[Any], batch: Examples) -> list[Any]:
    """Of the mean cross-entropy."""
    *inputs, logits = _activations(layers, batch.features)
    errors = softmax(logits[:, 0] + batch.log_weights, batch) - batch.is_true
    matters = np.flatnonzero(abs(errors) > 1e-4)
    back, gradients = errors[matters, None] / len(batch.sizes), []
    for layer, seen in zip(layers[::-1], inputs[::-1], strict=True):
        seen = seen[matters]
        gradients.append(np.vstack([seen.T @ back, back.sum(0)]))
        if layer is not layers[0]:
            back = back @ layer[:-1].T * (seen > 0)
    return gradients[::-1]


def fitted(examples: Examples, seed: int, epochs: int = _EPOCHS) -> Scorer:
    """Minimises the cross-entropy of the true count by AdamW. Its minimum is the posterior."""
    rng = np.random.default_rng(seed)
    sample = examples.features[rng.integers(len(examples.features), size=300_000)]
    low, high = np.quantile(sample, [1e-4, 1 - 1e-4], axis=0).astype("f4")
    mean, scale = sample.mean(0, "f8").astype("f4"), sample.std(0, "f8").astype("f4") + 1e-3
    order, starts = rng.permutation(len(examples.sizes)), examples.starts
    batches = [
        examples.tables(which, starts) for which in np.array_split(order, len(order) // _BATCH)
    ]
    for batch in batches:
        batch.features[:] = (batch.features.clip(low, high) - mean) / scale

    layers = [
        np.r_[rng.standard_normal((n, units)) / np.sqrt(n), np.zeros((1, units))].astype("f4")
        for n, units in pairwise((len(mean), *_WIDTHS, 1))
    ]
    moments = [(np.zeros_like(layer), np.zeros_like(layer)) for layer in layers]
    turns = np.concatenate([rng.permutation(len(batches)) for _ in range(epochs)]).tolist()
    with threadpool_limits(1):
        for step, turn in enumerate(turns, 1):
            rate = _RATE * min(step / 200, 1 - step / len(turns))
            for layer, gradient, (first, second) in zip(
                layers, _gradients(layers, batches[turn]), moments, strict=True
            ):
                first += 0.1 * (gradient + 1e-20 - first)
                second += 0.01 * (gradient**2 + 1e-20 - second)
                layer -= rate * (
                    first / np.sqrt(second / (1 - 0.99**step) + 1e-12) + _DECAY * layer
                )
                layer[abs(layer) < 1e-12] = 0  # a dead unit's weights would decay to slow denormals
    # The first layer takes over the standardising.
    weights = layers[0][:-1] / scale[:, None]
    layers[0] = np.r_[weights, [layers[0][-1] - mean @ weights]]
    return Scorer(low, high, layers, np.zeros(_shape_terms(sample[:1]).shape[1]))


def distilled(examples: Examples, seed: int) -> Scorer:
    """One network that imitates the mean of several, on tables whose spectra are jittered.

    Where the prior is thin, each network errs in a way of its own, and real tables often lie there.
    """
    first = (_TEACHERS + 1) * seed
    with ProcessPoolExecutor(2) as pool:  # each holds a copy of the examples
        teachers = list(pool.map(partial(fitted, examples), range(first, first + _TEACHERS)))
    rng, features = np.random.default_rng(seed), examples.features.copy()
    spreads = features[::20].std(0) * (np.arange(features.shape[1]) >= _OF_TABLE)
    sizes = _JITTER * rng.random(len(examples.sizes), "f4").repeat(examples.sizes)
    logits = []
    for part, size in zip(np.array_split(features, 100), np.array_split(sizes, 100), strict=True):
        part += size[:, None] * spreads * rng.standard_normal(part.shape, "f4")
        logits.append(np.mean([teacher(part) for teacher in teachers], 0))
    shares = softmax(np.concatenate(logits) + examples.log_weights, examples).astype("f4")
    return fitted(examples._replace(features=features, is_true=shares), first + _TEACHERS)


def _leads_in_noise(scorer: Scorer, seed: Sequence[int]) -> list[Any]:
    """For tables of noise: how far the best count is ahead of none, and then the shape's terms."""
    rng, found = np.random.default_rng(seed), []
    with threadpool_limits(1):
        for _ in range(_CHUNK):
            freedom, n = (count_between(rng, 2, most) for most in _LARGEST_NOISE)
            nothing = gaussian(rng, 0, n, is_complex=chance(rng, 0.3))
            features = judged(sampled(rng, 0, nothing, 1, freedom))["features"]
            logits = scorer(features)
            found.append(np.r_[logits[1:].max() - logits[0], _shape_terms(features)[0]])
    return found


def cautious(scorer: Scorer, tables: int, seed: int) -> Scorer:
    """Raises the odds of no factor by a high quantile of the lead that noise gives to some."""
    seeds = [(seed, 2, first) for first in range(0, tables, _CHUNK)]
    with ProcessPoolExecutor() as pool:
        found = np.concatenate(list(pool.map(partial(_leads_in_noise, scorer), seeds)))
    return scorer._replace(
        caution=QuantReg(found[:, 0], found[:, 1:]).fit(1 - _FALSE_ALARMS, max_iter=20_000).params
    )


def marks(scorer: Scorer, examples: Examples) -> tuple[float, float, float]:
    """The share that is right, the share inside the 90% set, and that set's mean size."""
    probabilities = softmax(scorer(examples.features), examples)
    found = []
    for each, truth in zip(
        np.split(probabilities, examples.starts[1:]), probabilities[examples.is_true], strict=True
    ):
        size, ahead = 1 + np.searchsorted(np.sort(each)[::-1].cumsum(), 0.9), (each > truth).sum()
        found.append((ahead == 0, ahead < size, size))
    right, inside, size = np.mean(found, 0)
    return right, inside, size


def fingerprint() -> Any:
    """Sums of the features of a few fixed tables, by feature and by table. A change moves them."""
    rows, columns = np.ogrid[:120, :150]
    noise = np.sin((rows + 1.0) * (columns + 3) ** 2 % 1009 * (rows + 2))
    table = (
        noise
        + np.cos(rows**2 / 7) * np.sin(columns)
        + 0.5 * np.sin(rows**3 % 89) * np.cos(columns**2)
    )
    tall = table[:, :12]
    probes = [
        table[:30],
        tall * np.arange(1, 13),
        tall.round(),
        tall.cumsum(0),
        tall * np.exp(2 * noise[:, -1:]),
        tall + 1j * table[:, 12:24],
        tall[np.arange(200) % 120] * 1e3 ** (np.arange(12) == 0),
        np.where(noise[:, -12:] > 0.95, np.nan, tall),
        np.c_[tall, tall @ noise[:12, :2]],
    ]
    means = np.array([judged(Draw(0, probe))["features"].mean(0) for probe in probes])
    return np.r_[means.sum(0), means.sum(1)]


def write(scorer: Scorer) -> None:
    def declared(name: str, values: Any) -> str:
        numbers = [f"{x:.5g}" for x in values.T.ravel()]
        lines = (",".join(numbers[i : i + 24]) for i in range(0, len(numbers), 24))
        return f"constexpr double {name}[] = {{\n" + ",\n".join(lines) + "};\n"

    arrays = {"kLow": scorer.low, "kHigh": scorer.high, "kCaution": scorer.caution}
    arrays |= {f"kLayer{i}": layer for i, layer in enumerate(scorer.layers, 1)}
    WEIGHTS.write_text(
        "// Written by `python -m calibration train`.\n"
        f"// Fingerprint of the features: {' '.join(f'{x:.4f}' for x in fingerprint())}\n"
        f"constexpr Index kInputs = {len(scorer.low)};\n"
        f"constexpr Index kFirst = {_WIDTHS[0]}, kSecond = {_WIDTHS[1]};\n"
        + "".join(declared(name, values) for name, values in arrays.items()),
        "utf-8",
    )
