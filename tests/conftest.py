import os
import signal

# Before NumPy loads: the tests already run one process per core.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import settings

# A shell's background job ignores SIGINT, and the processes that the tests interrupt would too.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--all-laws", action="store_true", help="run every case of tests/laws")


@pytest.fixture
def rlr_command(capsys):
    """Run the command line in this process; return its status, output and messages."""
    from rlr.cli.main import main

    def call(*arguments):
        status = main([str(argument) for argument in arguments])
        return (status, *capsys.readouterr())

    return call


@pytest.fixture
def server(tmp_path, monkeypatch):
    from tests.openml_mock import serving

    with serving(tmp_path, monkeypatch) as mock:
        yield mock


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left out of `make test`, and run by `make test-slow`")
