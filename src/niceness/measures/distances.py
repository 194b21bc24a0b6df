"""Scores of how all distances changed."""

import math

import numpy as np

from niceness.engine.pairs import PairSummary

NAMES = ("shrunk", "stretched", "contraction", "expansion", "distortion", "stress", "pearson")
# Distances that vary by less than this share of their mean are constant to float32.
LEAST_VARIATION = 1e-5


def extremes(pairs: PairSummary) -> dict[str, float]:
    """Empty when every distance is zero in both spaces."""
    if math.isnan(pairs.contraction):
        return {}
    ratios = {"contraction": pairs.contraction, "expansion": pairs.expansion}
    # A collapse has an infinite contraction and an expansion of zero.
    product = math.inf if math.inf in ratios.values() else pairs.contraction * pairs.expansion
    return ratios | {"distortion": max(1.0, product)}


def moment_scores(pairs: PairSummary, means: np.ndarray) -> dict[str, np.ndarray]:
    """Stress and Pearson's r from the means of the pairs' sums; NaN where undefined."""
    u, v, uu, vv, uv, gaps = means.T
    u_shift, v_shift = pairs.root_means
    u_variance, v_variance = uu - u * u, vv - v * v
    varies = (u_variance > (LEAST_VARIATION * (u + u_shift)) ** 2) & (
        v_variance > (LEAST_VARIATION * (v + v_shift)) ** 2
    )
    square = u_variance + (u + u_shift) ** 2
    with np.errstate(divide="ignore", invalid="ignore"):
        stress = np.where(square > 0, np.sqrt(gaps / square) / pairs.original_weight, np.nan)
        pearson = np.where(varies, (uv - u * v) / np.sqrt(u_variance * v_variance), np.nan)
    return {"stress": stress, "pearson": pearson.clip(-1, 1)}


def reason_undefined(name: str) -> str:
    if name == "pearson":
        return "all distances in one space are equal, and a constant has no correlation"
    return "all the original's rows are identical"
