"""Imports the one build of the C++ core that suits this processor."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from complik._common import check_count


def _best_level() -> str:
    runnable: list[str] = import_module(f"{__name__}._cpu").levels()
    asked = os.environ.get("COMPLIK_CPU_LEVEL")
    for level in runnable:
        if asked in (None, level) and find_spec(f"{__name__}._core_{level}"):
            return level
    raise ImportError(
        f"This processor runs the CPU levels {runnable}, and complik was built for none of them"
        + (f" that matches COMPLIK_CPU_LEVEL={asked}" if asked else "")
        + ". Reinstall it from source on this machine."
    )


CPU_LEVEL = _best_level()

if TYPE_CHECKING:
    from complik._native import core as core
else:
    core = import_module(f"{__name__}._core_{CPU_LEVEL}")


def set_num_threads(n: int) -> None:
    """Set the number of threads that the kernels use. No result depends on it.

    Parameters
    ----------
    n : int
        At least 1. The default is the number of processors that this process may use.
    """
    core.set_num_threads(min(check_count("The thread count", n), 1024))


def get_num_threads() -> int:
    """Return the number of threads that the kernels use."""
    return core.get_num_threads()


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep this thread's kernels from starting others, since its pool already fills the cores."""
    before = core.work_alone(True)
    try:
        yield
    finally:
        core.work_alone(before)


set_num_threads(
    len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
)
