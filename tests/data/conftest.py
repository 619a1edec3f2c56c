import pytest

from rlr.data.sources.load import load
from rlr.data.spec import DatasetSpec
from rlr.errors import InputError


@pytest.fixture
def read(tmp_path):
    """Load text, bytes, or (given None) a file that the test wrote in tmp_path."""

    def read(content, file="t.csv", **options):
        if content is not None:
            (tmp_path / file).write_bytes(content.encode() if isinstance(content, str) else content)
        (dataset,) = load(DatasetSpec(path=file, **{"target": "y"} | options), tmp_path)
        return dataset

    return read


@pytest.fixture
def refusal(read):
    """Return the one-line message with which `read` refuses."""

    def refusal(*arguments, **options):
        with pytest.raises(InputError) as caught:
            read(*arguments, **options)
        assert "\n" not in str(caught.value)
        return str(caught.value)

    return refusal
