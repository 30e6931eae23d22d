"""The values that each fitted constant may take, and the families that it or a step serves."""

GRIDS: dict[str, tuple[float, ...]] = {
    "outliers.clear": (1, 1.5, 3, 6, 12),
    "noise.narrow_penalty": (0, 3, 7, 14, 28),
    "sinusoids.slow_penalty": (0, 8, 16, 24, 32),
    "sinusoids.shape_penalty": (0, 2, 4, 8, 16),
    "sinusoids.deep_penalty": (-3, 0, 3, 6, 12),
    "sinusoids.deep_shape": (0.05, 0.1, 0.2, 0.3, 0.6),
    "sinusoids.ringing": (0, 0.3, 1, 3),
    "nested.fade": (0, 0.1, 0.25, 0.5, 1),
    "nested.shape": (0.1, 0.25, 0.5, 1, 2),
    "nested.gap": (0.01, 0.03, 0.1, 0.25, 0.5),
    "nested.white_prior": (0.5, 0.75, 0.9, 0.97, 0.99),
    "regression.serial": (0, 1, 2, 4, 8),
    "autoregression.vector_shape": (0.5, 1, 1.5, 3, 6),
    "autoregression.gap": (0.03, 0.1, 0.25, 0.5, 0.75),
    "autoregression.overfit": (0, 0.5, 1, 2, 4),
    "autoregression.trend_penalty": (0, 2, 4, 8, 16),
    "autoregression.trend_share": (0.001, 0.01, 0.03, 0.1, 0.3),
    "autoregression.least_complete": (0.02, 0.1, 0.25, 0.5, 0.75),
    "autoregression.persistent": (0.8, 0.9, 0.97, 0.99, 0.999),
    "autoregression.correlation_times": (1, 2, 5, 10, 20),
    "chirp.heaviness": (0.7, 0.9, 1.1, 1.5, 2),
    "chirp.bound_slack": (0.6, 0.8, 1, 1.2, 1.5),
    "rank.gap_scale": (0.04, 0.08, 0.15, 0.3, 0.6),
    "rank.count_power": (0.5, 1, 1.5, 2, 3),
    "rank.sharpenings": (0, 1, 2, 3, 6),
    "rank.far_below": (3, 10, 30, 100, 1000),
    "rank.least_row_size": (0.001, 0.03, 0.1, 0.3, 1),
    "rank.outlier_size": (3, 10, 100, 1e3, 1e6),
    "array.overlap_worth": (0, 0.25, 0.5, 0.75, 1),
    "classifier.shrinkage": (0.3, 1, 3, 10, 30),
    "classifier.negligible": (0.1, 0.3, 1, 3, 10),
    "classifier.least_spread": (0.001, 0.1, 0.3, 1, 3),
}

_SHARED = {
    "outliers": ("sinusoids", "autoregression"),
    "noise": ("sinusoids", "decays"),
    "sinusoids.ringing": ("decays",),
    "sinusoids.onset": ("decays",),
    "sinusoids.transient": ("decays",),
    "sinusoids": ("sinusoids", "decays"),
    "nested": ("polynomial", "regression"),
    "nested.fade": ("polynomial", "regression", "autoregression"),
}


def families_of(name: str) -> tuple[str, ...]:
    """A name begins with its family, or with a part that several share."""
    part = name.partition(".")[0]
    return _SHARED.get(name) or _SHARED.get(part, (part,))
