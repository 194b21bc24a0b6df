"""Numbers in JSON that any parser accepts: infinity is "inf", and an undefined point is null."""

import json
import math
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from niceness.results.values import Curve, Estimate


def dumps(document: Any) -> str:
    return json.dumps(_plain(document), allow_nan=False, separators=(",", ":")) + "\n"


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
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


def read_floats(values: list[Any]) -> np.ndarray:
    return np.array([math.nan if value is None else float(value) for value in values])


def read_scores(scores: dict[str, Any]) -> dict[str, Estimate]:
    return {
        name: Estimate(float(score["value"]), float(score["low"]), float(score["high"]))
        for name, score in scores.items()
    }


def read_curve(curve: dict[str, Any]) -> Curve:
    return Curve(*(read_floats(curve[field.name]) for field in fields(Curve)))
