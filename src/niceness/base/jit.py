"""The Numba decorators with which every kernel is compiled."""

import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba.extending
import numpy as np
from numba.core import event

from niceness.base.kernel_cache import KernelCache

Kernel = Callable[..., Any]
IS_DISABLED = vars(numba.config)["DISABLE_JIT"]


class _CompileNotice(event.Listener):
    """Says once, in a terminal or a notebook, that a first call is slow because it compiles."""

    def __init__(self) -> None:
        self.first_time = threading.Lock()

    def on_start(self, event: event.Event) -> None:
        is_ours = str(event.data["dispatcher"].py_func.__module__).startswith("niceness.")
        if is_ours and _is_watched() and self.first_time.acquire(blocking=False):
            text = "niceness is compiling its kernels for this machine; later runs reuse them."
            print(text, file=sys.stderr, flush=True)

    def on_end(self, event: event.Event) -> None:
        pass


def _is_watched() -> bool:
    """Return whether this runs in a notebook or at a terminal."""
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    return bool(getattr(shell, "kernel", None)) or bool(sys.stderr and sys.stderr.isatty())


event.register("numba:compile", _CompileNotice())


# Kernels allocate nothing, so Numba's reference counts (`_nrt`) would only make threads contend.
# NumPy's error model drops the zero checks that stop loops from vectorising. No C code calls them.
_OPTIONS: Any = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def _compiler(**options: Any) -> Callable[[Kernel], Kernel]:
    options |= _OPTIONS

    def decorate(function: Kernel) -> Kernel:
        compiled: Any = numba.njit(**options)(function)
        if IS_DISABLED:
            return np.errstate(all="ignore")(function)
        with suppress(RuntimeError, OSError):  # with no source file, compile in every process
            compiled._cache = KernelCache(function)
        return compiled

    return decorate


kernel = _compiler()
# Reordering lets a sum vectorise. Multiplies stay unfused, so that a*s - b*s is 0 when a == b.
summing_kernel = _compiler(fastmath={"reassoc"})
# For float32 estimates whose error bounds hold in any order, fused or not. NaN stays meaningful.
estimating_kernel = _compiler(fastmath={"reassoc", "contract", "nsz"})
# A piece of a kernel; it takes the flags of its caller.
inlined: Callable[[Kernel], Kernel] = numba.njit(inline="always")


def specialize(compiled: Any, *arguments: object) -> Kernel:
    """Return the kernel compiled for these arguments' types, which skips Numba's dispatch."""
    return compiled if IS_DISABLED else compiled.compile(tuple(map(numba.typeof, arguments)))


def intrinsic(plain: Kernel) -> Callable[[Kernel], Kernel]:
    """Decorate an operation written as LLVM instructions. Callers omit its first argument.

    `plain` does the same in Python, for NUMBA_DISABLE_JIT.
    """
    return (lambda _: plain) if IS_DISABLED else numba.extending.intrinsic
