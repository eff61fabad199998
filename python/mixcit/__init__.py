"""Conditional independence tests and dependence coefficients for mixed tables."""

from mixcit._blanket import markov_blanket
from mixcit._ci_test import ci_test
from mixcit._coefficient import DependenceMatrix, ac_coefficient, ac_matrix, ac_test
from mixcit._core import __version__
from mixcit._published import Published
from mixcit._result import TestResult
from mixcit._result_table import ResultTable
from mixcit._selection import Selection, select_features
from mixcit._tester import CITester

__all__ = [
    "CITester",
    "DependenceMatrix",
    "Published",
    "ResultTable",
    "Selection",
    "TestResult",
    "__version__",
    "ac_coefficient",
    "ac_matrix",
    "ac_test",
    "ci_test",
    "markov_blanket",
    "select_features",
]
