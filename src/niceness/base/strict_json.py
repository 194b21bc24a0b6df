"""Numbers in JSON that any parser accepts: infinity is "inf", and an undefined point is null."""

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from niceness.base.values import Curve, Estimate

_ESTIMATE_KEYS = ("value", "low", "high")
_CURVE_KEYS = ("radius", "value", "low", "high")


def dumps(document: Any) -> str:
    return json.dumps(_plain(document), allow_nan=False, separators=(",", ":")) + "\n"


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        is_clean = value.dtype.kind != "f" or np.isfinite(value).all()
        return value.tolist() if is_clean else _plain(value.tolist())
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def attributes(value: Any, keys: Iterable[str]) -> dict[str, Any]:
    return {key: getattr(value, key) for key in keys}


def entries(document: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    """Whatever else the document holds was added by a later release, and is passed over."""
    return {key: document[key] for key in keys}


def read_floats(values: list[Any]) -> np.ndarray:
    return np.array([math.nan if value is None else float(value) for value in values])


def write_scores(scores: Mapping[str, Estimate]) -> dict[str, Any]:
    return {name: attributes(score, _ESTIMATE_KEYS) for name, score in scores.items()}


def read_scores(scores: dict[str, Any]) -> dict[str, Estimate]:
    return {
        name: Estimate(*(float(score[key]) for key in _ESTIMATE_KEYS))
        for name, score in scores.items()
    }


def write_curve(curve: Curve | None) -> dict[str, Any] | None:
    return None if curve is None else attributes(curve, _CURVE_KEYS)


def read_curve(curve: dict[str, Any] | None) -> Any:
    return curve and Curve(*(read_floats(curve[key]) for key in _CURVE_KEYS))
