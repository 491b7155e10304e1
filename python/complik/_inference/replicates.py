"""Independent random replicates, with the same digits wherever they run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from complik._common import InputError, progress
from complik._native import one_thread

#: An executor gets this many batches, so that the data travel only so often.
_BATCHES = 32


def _itself(task: Any) -> Any:
    return task


def _run_batch[Result](
    task: Callable[[np.random.Generator], Result], seeds: Sequence[np.random.SeedSequence]
) -> list[Result]:
    with one_thread():
        return [task(np.random.default_rng(seed)) for seed in seeds]


@dataclass(frozen=True)
class Replicator:
    """A seed, and optionally a `concurrent.futures` executor or a Dask client."""

    entropy: int
    executor: Any = None

    def __post_init__(self) -> None:
        if self.executor is not None and not hasattr(self.executor, "submit"):
            raise InputError("executor must be a concurrent.futures.Executor or a Dask client.")

    def run[Result](
        self, task: Callable[[np.random.Generator], Result], count: int, label: str
    ) -> list[Result]:
        """Call the task `count` times, each with a generator of its own."""
        seeds = np.random.SeedSequence(self.entropy).spawn(count)
        if self.executor is None:
            return [task(np.random.default_rng(seed)) for seed in progress(seeds, label, count)]
        size = -(-count // _BATCHES)
        batches = [seeds[first : first + size] for first in range(0, count, size)]
        submit = self.executor.submit
        if hasattr(self.executor, "scatter"):
            # Dask keeps this task's result, so the data go once, and survive a worker's death.
            submit = partial(submit, pure=False)
            task = submit(partial(_itself, task))
        futures = [submit(_run_batch, task, batch) for batch in batches]
        try:
            return [x for future in progress(futures, label, len(futures)) for x in future.result()]
        finally:
            for future in futures:
                future.cancel()
