"""The ways into `rlr.data`, so that a test need not know its modules."""

import pytest

from rlr import InputError
from rlr.data import new_rows
from rlr.data.formats.files import read_file
from rlr.data.sources import load as loading
from rlr.data.spec import DatasetSpec


@pytest.fixture
def load(tmp_path):
    """Return the datasets of one entry of a config that is in tmp_path."""
    return lambda **entry: loading.load(DatasetSpec(**entry), tmp_path)


@pytest.fixture
def read(tmp_path, load):
    """Load text, bytes, or (given None) a file that the test wrote in tmp_path."""

    def read(content, file="t.csv", **options):
        if content is not None:
            (tmp_path / file).write_bytes(content.encode() if isinstance(content, str) else content)
        (dataset,) = load(path=file, **{"target": "y"} | options)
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


@pytest.fixture
def table(tmp_path):
    """Return the cells of an ARFF file, before any column has a role or a type."""

    def table(content, **options):
        (tmp_path / "t.arff").write_text(content, encoding="utf-8")
        return read_file(tmp_path / "t.arff", "t.arff", DatasetSpec(**options))

    return table


@pytest.fixture
def new(tmp_path):
    """Read text or an object as a model of the dataset would. With `keep`, copy that column."""

    def new(source, dataset, keep=None, **options):
        if isinstance(source, str):
            (tmp_path / "new.csv").write_text(source, encoding="utf-8")
            source = tmp_path / "new.csv"
        spec = DatasetSpec(**options)
        table = new_rows.open_rows(source, dataset.schema, spec)
        if keep:
            return new_rows.texts_of_column(table, keep).tolist()
        return new_rows.read_rows(table, dataset.schema, spec)

    return new
