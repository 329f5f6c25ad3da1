"""Options and fixtures that the Python suites share."""

import pytest


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="the device on which the op table runs")


@pytest.fixture(scope="session")
def runner(request):
    """Runs rows of the op table on Wherry, which `parity/conftest.py` must precede."""
    from op_table.runner import Runner

    import wherry

    return Runner(wherry, request.config.getoption("--device"))
