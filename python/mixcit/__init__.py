"""Conditional independence tests and dependence coefficients for mixed tables."""

from mixcit._ci_test import ci_test
from mixcit._core import __version__
from mixcit._published import Published
from mixcit._result import TestResult

__all__ = [
    "Published",
    "TestResult",
    "__version__",
    "ci_test",
]
