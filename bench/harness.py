"""Times contenders side by side, and prints one table. Peak memory is read from Linux's /proc."""

import ctypes
import gc
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

HEADER = (
    "| task | contender | time | against the first | extra memory | difference |\n"
    "| --- | --- | ---: | ---: | ---: | ---: |"
)


@dataclass(frozen=True)
class Timed:
    """What a contender returns if it runs elsewhere and times itself."""

    seconds: float
    result: Any


def kilobytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0])


def _first_run(run: Callable[[], Any]) -> tuple[Any, float, float]:
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the high-water mark.
    before, began = kilobytes("VmRSS"), time.perf_counter()
    result = run()
    return result, time.perf_counter() - began, (kilobytes("VmHWM") - before) / 1024


def _best_within(run: Callable[[], Any], seconds: float) -> float:
    time.sleep(0.2)  # Lets the last contender's spinning threads go to sleep.
    best, end = np.inf, time.perf_counter() + seconds
    while (began := time.perf_counter()) < end:
        run()
        best = min(best, time.perf_counter() - began)
    return best


def _duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1e3 * seconds:.3g} ms"


def race(
    task: str,
    contenders: dict[str, Callable[[], Any]],
    rounds: int = 3,
    compared: Callable[[Any], Any] = np.ravel,
) -> None:
    """Print each contender's best time, over rounds in which they take turns.

    Each returns numbers to compare with the first contender's, or None.
    `compared` turns those into vectors, outside the timing.
    """
    first = {name: _first_run(run) for name, run in contenders.items()}
    best = {n: r.seconds if isinstance(r, Timed) else t for n, (r, t, _) in first.items()}
    for _ in range(rounds):
        for name, run in contenders.items():
            if best[name] < 3 and not isinstance(first[name][0], Timed):
                best[name] = min(best[name], _best_within(run, 0.3))
    ours = next(iter(contenders))
    for name, (result, _, megabytes) in first.items():
        memory = "" if isinstance(result, Timed) else f"{megabytes:.0f} MB"
        result, gap = result.result if isinstance(result, Timed) else result, ""
        if name != ours and result is not None and np.size(result):
            expected = compared(first[ours][0])[: np.size(result)]
            gaps = np.abs(compared(result) - expected) / np.maximum(np.abs(expected), 1)
            gap = f"{gaps.max():.0e}"
        ratio = f"{best[name] / best[ours]:,.1f}×"
        cells = [task if name == ours else "", name, _duration(best[name]), ratio, memory, gap]
        print(f"| {' | '.join(cells)} |", flush=True)
