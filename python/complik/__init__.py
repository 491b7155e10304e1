"""Inference where the full likelihood is out of reach."""

from importlib.metadata import version

from complik._common import FitError, InputError
from complik._inference.hypotheses import TestResult
from complik._inference.variance import Bootstrap, Simulated, Window
from complik._models.lattice.auto_logistic import AutoLogistic
from complik._models.lattice.auto_normal import AutoNormal
from complik._native import get_num_threads, set_num_threads
from complik._results.fit import Fit
from complik._results.summary import Summary
from complik._structure.lattice import Lattice

__version__ = version("complik")

__all__ = [
    "AutoLogistic",
    "AutoNormal",
    "Bootstrap",
    "Fit",
    "FitError",
    "InputError",
    "Lattice",
    "Simulated",
    "Summary",
    "TestResult",
    "Window",
    "get_num_threads",
    "set_num_threads",
]
