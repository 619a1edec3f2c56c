import gzip

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rlr import InputError
from tests.studies import plan_study


def test_a_compressed_bomb_is_refused_while_it_streams(refusal):
    assert "10,000,000 rows" in refusal(gzip.compress(b"1,p\n" * 1_000_000) * 5_000)
    assert "line is over the limit" in refusal(gzip.compress(b"1," * 1_000_000) * 5_000)


def test_too_many_bytes_are_refused_unread(refusal, tmp_path):
    with (tmp_path / "t.csv").open("wb") as file:
        file.truncate(1_000_000_001)
    assert "1,000,000,000 bytes" in refusal(None)


def test_too_many_columns_are_refused(refusal):
    assert "100,001 columns" in refusal(("1," * 100_000 + "p\n") * 2)


def test_a_huge_libsvm_index_is_refused_with_its_line(refusal):
    assert refusal("1 1:1\n0 99999999999:1\n", target=0).startswith("t.csv:2: 99,999,999,999 col")
    assert "200,000,000 cells" in refusal("1 90000:1\n" * 3_000, target=0)


def test_sparse_arff_counts_its_absent_cells(refusal):
    header = "@relation r\n" + "".join(f"@attribute a{at} real\n" for at in range(3_000))
    assert "200,000,000 cells" in refusal(header + "@data\n" + "{}\n" * 70_000)


def test_a_cell_in_the_far_corner_of_a_sheet_is_refused(refusal, tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "t.xlsx")
    assert "20,000,000 cells" in refusal(None, file="t.xlsx")


def test_parquet_is_refused_by_its_metadata(refusal, tmp_path):
    pq.write_table(pa.table({"y": pa.nulls(10_000_001)}), tmp_path / "t.parquet")
    assert "10,000,000 rows" in refusal(None, file="t.parquet")


def test_a_great_many_categories_are_refused(refusal):
    content = "name,y\n" + "".join(f"n{at},{at % 2}\n" for at in range(100_001))
    assert '"name" has 100,001 values' in refusal(content, categorical="name")


def test_the_cell_limit_counts_encoded_columns_and_names_the_widest(tmp_path):
    rows = "".join(f"n{i},{i % 2}\n" for i in range(15_000))
    (tmp_path / "table.csv").write_text(f"name,y\n{rows}")
    datasets = [{"path": "table.csv", "target": "y", "keep": "name"}]
    with pytest.raises(InputError, match='"name" alone has 15,000 values'):
        plan_study(tmp_path, datasets=datasets, models={"A": "svm"})
    study = plan_study(tmp_path, datasets=datasets, models={"A": "forest"})
    assert study.datasets[0].X.shape == (15_000, 1)


def test_a_long_text_that_parquet_stores_once_counts_in_full(refusal, tmp_path):
    texts = pa.DictionaryArray.from_arrays([0] * 100_000, ["x" * 100_000])
    pq.write_table(pa.table({"y": texts}), tmp_path / "t.parquet", store_schema=False)
    assert "1,000,000,000 bytes" in refusal(None, file="t.parquet")
