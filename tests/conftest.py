"""Options and fixtures that the Python suites share."""

import pytest

import wherry
from op_table.runner import Runner


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="the device on which the op table runs")


@pytest.fixture(scope="session")
def runner(request):
    """Runs rows of the op table on Wherry."""
    return Runner(wherry, request.config.getoption("--device"))
