"""The largest table that is read. Readers check before they allocate."""

from rlr.messages.errors import InputError

MAX_BYTES = 1_000_000_000  # Of text or of a workbook, once uncompressed.
MAX_ROWS = 10_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 200_000_000  # In the table, and again after one-hot encoding.
MAX_CATEGORIES = 100_000
MAX_SUBGROUPS = 100
MAX_FOLDS = 1000
MAX_WORKBOOK_CELLS = 20_000_000  # Each passes through a Python object.

_REMEDY = "Use a sample of the rows, or fewer columns."


def check_bytes(origin: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{origin}: uncompressed, the file is over the limit of {MAX_BYTES:,} bytes. {_REMEDY}"
        )


def check_shape(origin: str, rows: int, columns: int, max_cells: int = MAX_CELLS) -> None:
    if rows > MAX_ROWS:
        excess = f"the table is over the limit of {MAX_ROWS:,} rows"
    elif columns > MAX_COLUMNS:
        excess = f"{columns:,} columns are over the limit of {MAX_COLUMNS:,}"
    elif rows * columns > max_cells:
        excess = f"{rows:,} rows × {columns:,} columns are over the limit of {max_cells:,} cells"
    else:
        return
    raise InputError(f"{origin}: {excess}. {_REMEDY}")
