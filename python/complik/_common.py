"""Errors, array types and argument checks that every layer uses."""

import numbers
from collections.abc import Collection, Iterable, Iterator
from time import monotonic
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Floats = NDArray[np.float64]
type Seed = int | np.random.SeedSequence | np.random.Generator | None


class InputError(ValueError):
    """The data or an argument cannot be used. The message names the cause."""

    __module__ = "complik"


class NotOffered(InputError, AttributeError):
    """A fit of this kind has no such result, so `hasattr` is false too."""


class FitError(RuntimeError):
    """The objective has no finite, identified maximum.

    Attributes
    ----------
    params : dict or None
        The last iterate, by parameter name.
    """

    __module__ = "complik"
    #: Where the solver failed: its `Cause`, and the parameters at fault.
    _cause: object = None
    _names: tuple[str, ...] = ()

    def __init__(self, message: str, params: dict[str, float] | None = None) -> None:
        super().__init__(message)
        self.params = params


def listed(items: Iterable[object], most: int = 8) -> str:
    """Quote items for a message, cutting a long list short."""
    shown = [repr(item.item() if isinstance(item, np.generic) else item) for item in items]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuse a value that is not among the choices."""
    if not isinstance(value, str | numbers.Number | None) or value not in choices:
        raise InputError(f"{name} must be one of {listed(choices, 20)}, not {value!r}.")


def check_count(name: str, value: Any, least: int = 1) -> int:
    """Return a whole number that is at least `least`, or refuse."""
    if not isinstance(value, numbers.Integral) or isinstance(value, bool) or value < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return int(value)


def check_positive(name: str, value: Any) -> float:
    """Return a finite number above 0, or refuse."""
    if not isinstance(value, numbers.Real) or not 0 < float(value) < np.inf:
        raise InputError(f"{name} must be a positive number, not {value!r}.")
    return float(value)


def check_level(level: float) -> None:
    """Refuse a confidence level outside (0, 1)."""
    if not isinstance(level, numbers.Real) or not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, as 0.95 does, not {level!r}.")


def generator(seed: Seed) -> np.random.Generator:
    """Return NumPy's generator for a seed."""
    try:
        return np.random.default_rng(seed)
    except TypeError, ValueError:
        raise InputError(f"seed must be a whole number or a Generator, not {seed!r}.") from None


def progress[Item](items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
    """Yield the items, with a progress bar once they have taken two seconds.

    Making a bar costs as much as a small fit, so none is made until it is needed.
    """
    due = monotonic() + 2
    remaining = iter(items)
    for done, item in enumerate(remaining, start=1):
        yield item
        if monotonic() > due and done != total:
            from tqdm import tqdm

            yield from tqdm(remaining, label, total, leave=False, initial=done)
            return
