"""Measure what shrinking vectors costs. The names in `__all__` are the public interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from niceness.api.audit import audit, compare
    from niceness.data.errors import InputError
    from niceness.reducers.specs import reducer
    from niceness.results.audit import Audit
    from niceness.results.loading import load
    from niceness.results.values import Curve, Estimate

__all__ = ["Audit", "Curve", "Estimate", "InputError", "audit", "compare", "load", "reducer"]

# Each is imported on first use, so that `niceness --help` need not wait for NumPy and Numba.
_HOMES = {
    "Audit": "results.audit",
    "Curve": "results.values",
    "Estimate": "results.values",
    "InputError": "data.errors",
    "audit": "api.audit",
    "compare": "api.audit",
    "load": "results.loading",
    "reducer": "reducers.specs",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'niceness' has no attribute {name!r}")
    return getattr(import_module(f"niceness.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
