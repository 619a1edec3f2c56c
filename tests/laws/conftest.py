import pytest

from tests.laws.cases import Study, all_cases, quick_cases


def pytest_generate_tests(metafunc):
    if "study" in metafunc.fixturenames:
        cases = all_cases() if metafunc.config.getoption("--all-laws") else quick_cases()
        # A case's laws go to one worker, so that it is run once.
        cases = [
            pytest.param(case, id=str(case), marks=pytest.mark.xdist_group(str(at)))
            for at, case in enumerate(cases)
        ]
        metafunc.parametrize("study", cases, indirect=True, scope="module")


@pytest.fixture(scope="module")
def study(request, tmp_path_factory):
    """A case, run once for all the laws."""
    return Study(request.param, tmp_path_factory.mktemp("case"))
