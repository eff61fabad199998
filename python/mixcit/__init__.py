"""Conditional independence tests and dependence coefficients for mixed tables."""

from mixcit._ci_test import ci_test
from mixcit._coefficient import DependenceMatrix, ac_coefficient, ac_matrix, ac_test
from mixcit._core import __version__
from mixcit._published import Published
from mixcit._result import TestResult
from mixcit._selection import Selection, select_features

__all__ = [
    "DependenceMatrix",
    "Published",
    "Selection",
    "TestResult",
    "__version__",
    "ac_coefficient",
    "ac_matrix",
    "ac_test",
    "ci_test",
    "select_features",
]
