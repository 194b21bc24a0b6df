"""Measure what shrinking vectors costs. The names in `__all__` are the public interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from niceness import theory
    from niceness.api.audit import audit, compare
    from niceness.api.learning import learning_curve
    from niceness.api.profile import pair_profile
    from niceness.api.scoring import scorer, trustworthiness
    from niceness.api.shrink import shrink
    from niceness.data.errors import InputError
    from niceness.reducers.specs import reducer
    from niceness.results.audit import Audit
    from niceness.results.certificate import TargetNotMet
    from niceness.results.loading import load
    from niceness.results.plan import Plan
    from niceness.results.values import Curve, Estimate

__all__ = [
    "Audit",
    "Curve",
    "Estimate",
    "InputError",
    "Plan",
    "TargetNotMet",
    "audit",
    "compare",
    "learning_curve",
    "load",
    "pair_profile",
    "reducer",
    "scorer",
    "shrink",
    "theory",
    "trustworthiness",
]

# Each is imported on first use, so that `niceness --help` need not wait for NumPy and Numba.
_HOMES = {
    "Audit": "results.audit",
    "Curve": "results.values",
    "Estimate": "results.values",
    "InputError": "data.errors",
    "Plan": "results.plan",
    "TargetNotMet": "results.certificate",
    "audit": "api.audit",
    "compare": "api.audit",
    "learning_curve": "api.learning",
    "load": "results.loading",
    "pair_profile": "api.profile",
    "reducer": "reducers.specs",
    "scorer": "api.scoring",
    "shrink": "api.shrink",
    "trustworthiness": "api.scoring",
}


def __getattr__(name: str) -> Any:
    if name == "theory":
        return import_module("niceness.theory")
    if name not in _HOMES:
        raise AttributeError(f"module 'niceness' has no attribute {name!r}")
    return getattr(import_module(f"niceness.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
