"""One entry of a config's ``datasets`` list."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema


def lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def one_or_many(item: Any) -> BeforeValidator:
    """Let a single value stand for a list of one."""
    return BeforeValidator(
        lambda value: value if isinstance(value, list | tuple) else [value],
        json_schema_input_type=item | list[item],
    )


def _arguments(value: Any) -> Any:
    return value if isinstance(value, list | tuple | dict) else [value]


# A column's name, or its position from 0.
Column = Annotated[str, Field(strict=True)] | Annotated[int, Field(strict=True, ge=0)]
Columns = Annotated[tuple[Column, ...], one_or_many(Column)]
# The config reader keeps a label as it was typed, so an editor may accept a number too.
Label = Annotated[str, WithJsonSchema({"type": ["string", "number", "boolean"]})]
OpenMLId = Annotated[int, Field(strict=True, ge=1)]

SOURCES = ("bundled", "path", "call", "openml", "openml_task", "openml_suite", "tabarena")
# The options that name a column which is no feature.
ROLES = ("target", "groups", "weights", "time", "exposure")
# Under `keep`, it stands for all the columns.
EVERY_COLUMN = "*"
FILE_OPTIONS = ("sep", "encoding", "sheet")
# All that say how a table is written, and not what its columns mean.
READING_OPTIONS = (*FILE_OPTIONS, "header", "decimal", "dayfirst", "missing")


class DatasetSpec(BaseModel):
    """Where a table comes from and how to read it. Exactly one source is set."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    name: str | None = Field(None, examples=["patients"], description="The name shown in reports.")

    bundled: str | None = Field(None, description="A bundled dataset, as `rlr datasets` lists.")
    path: str | None = Field(None, description="A data file, relative to the config.")
    call: Annotated[Any, WithJsonSchema({"type": "string"})] = Field(
        None, description="The import path of a function that returns the table."
    )
    args: Annotated[list[Any] | dict[str, Any], BeforeValidator(_arguments)] = Field(
        [], description="The function's arguments: a list, or a mapping by name."
    )
    openml: OpenMLId | None = Field(None, description="An OpenML dataset id.")
    openml_task: OpenMLId | None = Field(None, description="An OpenML task, with its splits.")
    openml_suite: OpenMLId | None = Field(None, description="Every task of an OpenML suite.")
    skip: Annotated[tuple[OpenMLId, ...], one_or_many(OpenMLId)] = Field(
        (), description="Ids of the suite's tasks to leave out."
    )
    tabarena: str | None = Field(None, description="One of TabArena's tables by name, or all.")
    folder: str | None = Field(None, description="An offline copy of TabArena, in place of OpenML.")

    target: Column | None = Field(None, description="What to predict: a name, or position from 0.")
    drop: Columns = Field((), examples=[["id"]], description="Columns to leave out, such as ids.")
    keep: Columns = Field(
        (),
        examples=[["id"]],
        description="Columns to take as they are, such as an id, or * for all.",
    )
    categorical: Columns = Field(
        (), examples=[["ward"]], description="Columns to read as categories."
    )
    text: Columns = Field((), examples=[["note"]], description="Columns to read as free text.")
    groups: Column | None = Field(
        None, examples=["clinic"], description="Rows that share a value here stay together."
    )
    weights: Column | None = Field(
        None, examples=["weight"], description="A column of weights for the rows."
    )
    weights_are_counts: bool = Field(
        False, description="Take a weight of 3 as three rows, not as a relative importance."
    )
    exposure: Column | None = Field(
        None,
        examples=["years"],
        description="For counts: how long or how much each row was at risk.",
    )
    time: Column | None = Field(
        None,
        examples=["date"],
        description="Train on the past by this column; test on what follows.",
    )
    independent: bool = Field(
        False,
        description="New rows will come from the same groups and period, so shuffle the rows.",
    )
    test: Annotated[Any, WithJsonSchema({"type": "string"})] = Field(
        None, examples=["test.csv"], description="A file to test on, in place of cross-validation."
    )
    fold: Columns = Field(
        (), examples=[["fold"]], description="A column of each row's test fold; one for a repeat."
    )
    splits: int | None = Field(
        None, strict=True, ge=1, examples=[1], description="Use only so many of its own splits."
    )
    subgroups: Columns = Field(
        (), examples=[["town"]], description="Columns to split the scores by."
    )
    task: Annotated[str, BeforeValidator(lower)] | None = Field(
        None,
        examples=["classification", "regression", "counts"],
        description="What kind of target it is.",
    )
    positive: Label | None = Field(
        None, examples=["no"], description="The positive label, for two classes."
    )
    missing: Annotated[tuple[Label, ...], one_or_many(Label)] = Field(
        (), examples=[["-999"]], description="Further spellings of a missing value."
    )

    header: bool | None = Field(None, description="Whether the first row names the columns.")
    sep: str | None = Field(None, examples=[";"], description="The separator between fields.")
    decimal: str | None = Field(
        None, examples=[","], description="The decimal mark: a point or a comma."
    )
    dayfirst: bool | None = Field(None, description="Whether 01/02/2024 is in February.")
    encoding: str | None = Field(
        None, examples=["utf-16"], description="The text encoding; UTF-8 unless set."
    )
    sheet: Column | None = Field(
        None, examples=["Sheet1"], description="A workbook's sheet: name, or position from 0."
    )

    @property
    def is_benchmark(self) -> bool:
        """Whether others publish scores on this table, so that its columns stay as they are."""
        sources = (self.bundled, self.openml, self.openml_task, self.openml_suite, self.tabarena)
        return any(source is not None for source in sources)

    @property
    def keeps_every_column(self) -> bool:
        return self.is_benchmark or EVERY_COLUMN in self.keep

    @property
    def kept(self) -> list[str | int]:
        """The columns that `keep` lists one by one."""
        return [column for column in self.keep if column != EVERY_COLUMN]


class NewRowsSpec(DatasetSpec):
    """How to read rows for a fitted model. They need no target, and one row or column will do."""

    # The training table's count of columns, and whether the model uses only one of them.
    width: int
    needs_one_column: bool
    # Whether a row of empty cells is one to predict, so that the later answers keep their places.
    keeps_empty_rows: bool
