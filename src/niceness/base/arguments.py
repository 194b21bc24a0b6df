"""Checks of scalar and list arguments."""

import math
import numbers
from collections.abc import Iterable

import numpy as np

from niceness.base.errors import InputError, join_names


def whole_number(value: object, name: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def number_between(value: object, name: str, low: float, high: float = math.inf) -> float:
    """Return a number that lies strictly between `low` and `high`."""
    if (
        isinstance(value, bool)
        or not isinstance(value, numbers.Real)
        or not low < float(value) < high
    ):
        limits = f"above {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
        raise InputError(f"{name} must be a finite number {limits}, not {value!r}")
    return float(value)


def check_recall(recall: object) -> float:
    if (
        isinstance(recall, bool)
        or not isinstance(recall, numbers.Real)
        or not 0 < float(recall) <= 1
    ):
        raise InputError(f"recall must be above 0 and at most 1, such as 0.99, not {recall!r}")
    return float(recall)


def ascending_numbers(values: object, name: str, above: float, most: int) -> np.ndarray:
    """Return one number or several as an array, sorted and without repeats."""
    listed = np.ravel(np.asarray(values, dtype=object))
    if not 1 <= len(listed) <= most:
        raise InputError(f"{name} has {len(listed):,} values; pass 1 to {most:,}")
    return np.unique([number_between(value, f"each of {name}", above) for value in listed])


def one_of(value: object, name: str, choices: Iterable[str]) -> str:
    """Return the choice that `value` names, in any letter case."""
    if isinstance(value, str) and (choice := value.strip().lower()) in choices:
        return choice
    raise InputError(f"unknown {name} {value!r}; choose from {join_names(choices, most=40)}")


def optional_bool(value: object, name: str) -> bool | None:
    """Return True, False or None. Text such as "no" is refused, since it would count as True."""
    if value is not None and not isinstance(value, numbers.Integral | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}")
    return None if value is None else bool(value)


def seed_from(random_state: object) -> int:
    """Return any of scikit-learn's forms of `random_state` as a seed that a result can record."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31 - 1))
    seed = whole_number(random_state, "random_state", least=0)
    if seed >= 2**32:
        raise InputError(f"random_state must be below 2**32, not {seed}")
    return seed


def refuse_more_than(most: int, wanted: int, family: str, vectors: np.ndarray) -> None:
    if wanted > most:
        n_rows, width = vectors.shape
        raise InputError(
            f"{family}:{wanted} asks for more than the data can give (n_samples={n_rows}, "
            f"n_features={width}); use {family}:{most} or fewer"
        )
