import sys

import pytest

# The first Python that each host does not install on. Anywhere else its absence is a failure.
UNSUPPORTED_FROM = {"dowhy": (3, 14), "pgmpy": (3, 15)}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except ModuleNotFoundError as error:
        if error.name in UNSUPPORTED_FROM and sys.version_info >= UNSUPPORTED_FROM[error.name]:
            pytest.skip(f"{error.name} does not support this Python")
        raise
