"""`Spec`, the one description of a study: its keys, with their types, defaults and meanings.

A config, flags and Python's arguments all become one, and a run folder stores it.
"""

import math
import sys
from pathlib import PurePath
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    WithJsonSchema,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from rlr.core.metrics import Needs
from rlr.data.spec import DatasetSpec, lower, one_or_many
from rlr.messages.errors import did_you_mean

MAX_AXIS = 10_000
MAX_CANDIDATES = 100_000

LOG_OF_ZERO = "a log range must start above 0. Give values, not exponents."
_Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]


class Range(BaseModel):
    """Numbers from start: below stop in steps of `step`, or `num` of them ending at stop."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    start: _Number
    stop: _Number
    step: Annotated[_Number, Field(gt=0)] | Literal["ln2"] | None = None
    num: Annotated[int, Field(strict=True, ge=2, le=MAX_AXIS)] | None = None
    log: bool = Field(False, description="Space the `num` values by a constant ratio.")

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if (self.step is None) == (self.num is None) or (self.log and self.num is None):
            raise ValueError("a range needs either step or num, and a log range needs num.")
        if self.stop <= self.start:
            raise ValueError("the range is empty. Set stop above start.")
        if self.log and self.start <= 0:
            raise ValueError(LOG_OF_ZERO)
        if self.num is None and (self.stop - self.start) / self._stride > MAX_AXIS:
            raise ValueError(f"a range may hold at most {MAX_AXIS:,} values. Use a larger step.")
        return self

    @property
    def _stride(self) -> float:
        return math.log(2) if self.step == "ln2" else float(self.step or 0)

    def values(self) -> list[float]:
        if self.num is None:
            count = math.ceil((self.stop - self.start) / self._stride * (1 - 1e-12))
            values = [self.start + i * self._stride for i in range(count)]
        else:
            shares = [i / (self.num - 1) for i in range(self.num)]
            values = [
                self.start ** (1 - t) * self.stop**t
                if self.log
                else self.start * (1 - t) + self.stop * t
                for t in shares
            ]
        # Round, so that 0.1 + 0.2 is 0.3 and not 0.30000000000000004.
        return [float(f"{value:.12g}") for value in values]


def _shorthand(key: str, model: type[BaseModel]) -> BeforeValidator:
    """Let a bare word stand for {key: word}."""
    return BeforeValidator(
        lambda value: {key: value} if isinstance(value, str) else value,
        json_schema_input_type=str | model,
    )


def _folds_or_splitter(value: Any) -> Any:
    """Let `cv: 10` stand for its folds, and a bare splitter for its outer one."""
    if value is None:
        return {}
    if isinstance(value, str) or (isinstance(value, dict) and "model" not in value):
        return value
    return {"folds" if isinstance(value, int | float) else "outer": value}


def _model(value: Any) -> Any:
    # An estimator that was given as an object is stored as {model: …, params: …}.
    is_described = isinstance(value, dict) and value.keys() == {"model", "params"}
    if isinstance(value, int | float | list | dict | None) and not is_described:
        raise ValueError("must be an alias such as svm, or a class's import path.")
    return value


def threshold_rule(given: Any) -> dict[str, Any] | None:
    """Spell out a bare probability or metric."""
    if isinstance(given, dict | None):
        return given
    return {"metric": given.lower()} if isinstance(given, str) else {"probability": given}


def _threshold(given: Any) -> Any:
    """A metric's name is checked once the study's metrics are known."""
    kinds = ("probability", "sensitivity", "cost", "metric")
    match list((threshold_rule(given) or {}).items()):
        case [("metric", str())]:
            pass
        case [("probability" | "sensitivity" | "cost" as kind, goal)]:
            most = sys.float_info.max if kind == "cost" else 1
            if isinstance(goal, bool) or not (isinstance(goal, int | float) and 0 < goal <= most):
                raise ValueError(
                    f"the {kind} must be a number above 0{' and at most 1' * (most == 1)}."
                )
        case rules if given is not None:
            hint = did_you_mean(rules[0][0], kinds) if rules else ""
            forms = "a probability, a metric's name, {cost: 5} or {sensitivity: 0.9}"
            raise ValueError(f"give {forms}.{hint}")
    return given


_Lower = BeforeValidator(lower)
# From Python these may be objects. They are checked where they are built.
_Path = Annotated[Any, WithJsonSchema({"type": "string"})]
_Object = Annotated[Any, WithJsonSchema({"type": ["string", "object", "null"]})]
_ByKind = str | dict[str, str] | None
_Regime = Annotated[Literal["default", "tuned", "ensembled"], _Lower]
_Size = Annotated[float, Field(strict=True, gt=0, allow_inf_nan=False)]
_Name = Annotated[str, Field(pattern=r"\S", max_length=200)]
_Count = Annotated[int, Field(strict=True, ge=1, le=MAX_CANDIDATES)]
_Threshold = Annotated[
    Any,
    AfterValidator(_threshold),
    WithJsonSchema({"type": ["number", "string", "object", "null"]}),
]
# YAML reads a key with nothing after it as None.
_MayBeBlank = BeforeValidator(lambda value: {} if value is None else value)
# The grid's values are checked with the model, which gives better messages than a union does.
_Axis = Annotated[Any, BeforeValidator(lambda axis: axis, json_schema_input_type=list | Range)]


def _bag(value: Any) -> Any:
    if not (isinstance(value, bool | None) or (isinstance(value, int) and 2 <= value <= 100)):
        raise ValueError("must be true, false, or a number of models from 2 to 100.")
    return value


_Bag = Annotated[bool | int | None, BeforeValidator(_bag)]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class _Splitter(_Section):
    model: str
    params: dict[str, Any] = {}


class CrossValidation(_Section):
    """How rows are split."""

    folds: int = Field(5, strict=True, ge=2, le=1000, examples=[3], description="Outer folds.")
    inner_folds: int = Field(
        3, strict=True, ge=2, le=100, examples=[4], description="Folds for tuning."
    )
    repeats: int = Field(
        1, strict=True, ge=1, le=1000, examples=[2], description="Reshuffles of the folds."
    )
    seed: int = Field(
        0, strict=True, ge=0, lt=2**32, examples=[42], description="Seeds splits and models."
    )
    vary_seeds: bool = Field(False, description="Give models another seed in each repeat and fold.")
    legacy_splits: SkipJsonSchema[bool] = Field(
        False, description="Split as rlr 0.3 did, with no blocks but the ones that are named."
    )
    sized_for: SkipJsonSchema[float | None] = Field(
        None, gt=0, description="The seconds of a budget that each dataset's splits must fit."
    )
    outer: _Object = Field(
        None,
        examples=[
            {
                "model": "sklearn.model_selection.KFold",
                "params": {"n_splits": 3, "shuffle": True},
            }
        ],
        description="A scikit-learn splitter, as {model: …, params: …}.",
    )
    inner: _Object = Field(
        None,
        examples=[{"model": "sklearn.model_selection.KFold", "params": {"n_splits": 2}}],
        description="The splitter for tuning; else the outer one.",
    )


class MetricSpec(_Section):
    """A metric of your own."""

    name: _Name = Field(description="Its name in the report.")
    call: _Path = Field(description="The import path of a function of (y_true, output).")
    needs: Annotated[Needs, _Lower] | None = Field(
        None, description="labels, scores, probabilities, numbers, counts or predictions."
    )
    lower_is_better: bool | None = Field(None, description="Its direction; else found by trial.")


class ModelSpec(_Section):
    """A model, with the parameters to fix and to tune."""

    model: Annotated[_Path, BeforeValidator(_model)] = Field(
        description="An alias such as rlr or svm, or a class's import path."
    )
    regressor: _Path = Field(
        None,
        examples=["sklearn.linear_model.Lasso"],
        description="The class to use where the target is a number.",
    )
    params: Annotated[dict[str, Any], _MayBeBlank] = Field(
        {}, examples=[{"C": 0.1}], description="Fixed parameters."
    )
    grid: Annotated[dict[str, _Axis], _MayBeBlank] = Field(
        {}, examples=[{"C": [0.1, 10]}], description="Parameters to tune, each a list or a range."
    )
    sample: _Count | None = Field(
        None, examples=[1], description="Try this many random grid points."
    )
    space: Annotated[dict[str, Any], _MayBeBlank] = Field(
        {}, examples=[{"C": {"log": [0.1, 10]}}], description="Parameters to draw trials from."
    )
    trials: _Count | None = Field(
        None, examples=[3], description="Settings to try, the default one first; else 25."
    )
    search: Annotated[str, _Lower] | None = Field(
        None, examples=["tpe"], description="How trials are drawn: random or tpe."
    )
    budget: float | None = Field(
        None,
        strict=True,
        gt=0,
        examples=[0.001],
        description="Seconds after which a task's search ends.",
    )
    preprocess: _Object = Field(
        None, examples=["none"], description="default, none, or {model: …, params: …}."
    )
    bagging: _Bag = Field(
        None, examples=[True, 2], description="Bag it or not, whatever the study does; or its size."
    )
    calibrate: bool = Field(
        False, description="Turn its scores into probabilities, by a sigmoid fitted in inner folds."
    )
    threshold: _Threshold = Field(
        None,
        examples=[0.4, "f1", {"cost": 2}, {"sensitivity": 0.9}],
        description="A probability, a metric's name, {cost: 5} or {sensitivity: 0.9}.",
    )


class EnsembleSpec(_Section):
    """What is done to the ensemble's mean."""

    calibrate: bool = Field(False, description="Calibrate the ensemble's mean.")
    threshold: _Threshold = Field(None, description="As a model's threshold.")


_Share = Annotated[float, Field(strict=True, ge=0, le=1)]
_Multiple = Annotated[float, Field(strict=True, ge=0, le=100)]


class PerturbSpec(_Section):
    """Each level is one variant of every dataset, scored beside the clean one."""

    label_noise: Annotated[tuple[_Share, ...], one_or_many(_Share)] = Field(
        (), description="Shares of the training targets to replace by another row's."
    )
    junk_features: Annotated[tuple[_Multiple, ...], one_or_many(_Multiple)] = Field(
        (), description="Columns of noise to add, as multiples of the table's own."
    )
    missing: Annotated[tuple[_Share, ...], one_or_many(_Share)] = Field(
        (), description="Shares of the cells to blank."
    )
    rotate: bool = Field(False, description="Rotate the standardised numeric columns at random.")
    shuffle: bool = Field(
        True, description="Score the datasets that have groups or a time on shuffled folds too."
    )


def _ensemble(value: Any) -> Any:
    return {} if value is True else None if value is False else value


def _datasets_or_baselines(schema: dict[str, Any]) -> None:
    """Baselines supply the datasets before validation, but an editor sees a config as typed."""
    schema["anyOf"] = [{"required": schema.pop("required")}, {"required": ["baselines"]}]


class Spec(_Section):
    """A study of models on tables, for `rlr run`."""

    model_config = ConfigDict(title="rlr study", json_schema_extra=_datasets_or_baselines)

    name: _Name | None = Field(
        None, examples=["My study"], description="The report's title; else the file's name."
    )
    protocol: Annotated[Literal["nested", "paper"], _Lower] = Field(
        "nested", description="nested tunes in inner folds; paper picks on the test folds."
    )
    cv: Annotated[
        CrossValidation,
        BeforeValidator(
            _folds_or_splitter, json_schema_input_type=CrossValidation | int | _Splitter | None
        ),
    ] = Field(CrossValidation(), description="A number of folds, a splitter, or the keys of cv.")
    metrics: Annotated[tuple[Any, ...], one_or_many(str | MetricSpec)] | None = Field(
        None,
        min_length=1,
        examples=[["f1", "mae"]],
        description="What to report, each where it applies; the first leads. Else accuracy, auc, "
        "deviance, rmse, mae and r2.",
    )
    select_by: _ByKind = Field(
        None,
        examples=[{"binary": "auc", "multiclass": "auc", "regression": "mae"}],
        description="Tune for this metric, or for one by kind. Else each metric tunes for itself.",
    )
    rank_by: _ByKind = Field(
        None,
        examples=[{"binary": "mcc", "multiclass": "mcc", "regression": "mae"}],
        description="The leaderboard's metric, or one by kind.",
    )
    bagging: bool = Field(False, description="Predict with the mean of the inner folds' models.")
    regimes: Annotated[tuple[_Regime, ...], one_or_many(_Regime)] = Field(
        (),
        examples=[["default", "tuned", "ensembled"]],
        description="Report each tuned model as default, tuned or ensembled.",
    )
    ensemble: Annotated[
        EnsembleSpec | None, BeforeValidator(_ensemble, json_schema_input_type=bool | EnsembleSpec)
    ] = Field(None, examples=[True], description="Add a greedy ensemble of all the models.")
    interval: float | None = Field(
        None,
        strict=True,
        ge=0.5,
        le=0.999,
        examples=[0.8],
        description="In regression, add prediction intervals that cover this share.",
    )
    sizes: Annotated[tuple[_Size, ...], one_or_many(_Size)] = Field(
        (),
        max_length=100,
        examples=[[0.9]],
        description="Training rows for learning curves; below 1, a share.",
    )
    perturb: PerturbSpec | None = Field(
        None,
        examples=[{"label_noise": 0.05}],
        description="Spoil every dataset on purpose, and report what each model loses.",
    )
    diagnose: bool = Field(False, description="Show what each model gets wrong and relies on.")
    baselines: Annotated[tuple[str, ...], one_or_many(str)] = Field(
        (),
        examples=["reports/baselines"],
        description="Scores to join in: run folders, tables of scores, arena or tabarena.",
    )
    timeout: float | None = Field(
        None, strict=True, gt=0, le=1e7, examples=[600], description="Seconds allowed for one task."
    )
    budget: float | None = Field(
        None,
        strict=True,
        gt=0,
        le=1e7,
        examples=[1e-9],
        description="Seconds allowed for the study.",
    )
    anchor: str | None = Field(
        None,
        examples=["Baseline"],
        description="The model whose Elo is set to 1,000; else the mean is.",
    )
    control: str | None = Field(
        None, examples=["Baseline"], description="Test the others against this model only."
    )
    alpha: float = Field(
        0.05,
        strict=True,
        ge=1e-6,
        le=0.5,
        examples=[0.1],
        description="Significance level. Confidence intervals cover 1 - alpha.",
    )
    rope: float = Field(
        0.01,
        strict=True,
        ge=0,
        allow_inf_nan=False,
        examples=[0.05],
        description="The difference that the Bayesian test takes as negligible.",
    )
    contenders: Annotated[tuple[str, ...], one_or_many(str)] = Field(
        (),
        examples=[["Baseline"]],
        description="The models in the distance and grade tables; else all.",
    )
    show: Annotated[tuple[str, ...], one_or_many(str)] = Field(
        (),
        examples=[["Baseline"]],
        description="The models in the printed tables; else all. Statistics use all.",
    )
    optimism: bool = Field(False, description="Also measure what picking on test folds would add.")
    published: str | None = Field(
        None, examples=["printed.csv"], description="A CSV of printed figures to compare with."
    )
    max_rows: int | None = Field(
        None, strict=True, ge=1, examples=[100], description="Leave out the longer datasets."
    )
    datasets: tuple[Annotated[DatasetSpec, _shorthand("bundled", DatasetSpec)], ...] = Field(
        min_length=1, description="Bundled names, files, functions or OpenML ids."
    )
    models: dict[_Name, Annotated[ModelSpec, _shorthand("model", ModelSpec)]] | None = Field(
        None, min_length=1, description="Models by display name; else the default set."
    )

    def to_values(self) -> dict[str, Any]:
        """Return it as a config would hold it. Those values validate to an equal spec."""
        values = _values(self)
        if self.cv.outer is not None and "inner_folds" not in self.cv.model_fields_set:
            del values["cv"]["inner_folds"]  # Spelt out, it would stop `outer` from tuning too.
        return values

    def entries_of(self, dataset: str) -> list[DatasetSpec]:
        """Return a dataset's entry or, if none names it, all that might."""
        unnamed = [e for e in self.datasets if not (e.name or e.bundled) or e.openml_suite]
        return (
            [e for e in self.datasets if dataset == (e.name or e.bundled or e.tabarena)]
            or [e for e in unnamed if PurePath(e.path or "").name.startswith(f"{dataset}.")]
            or unnamed
        )


def _values(section: BaseModel) -> dict[str, Any]:
    """Leave out the options that are off. A default that is a number or a word is spelt out."""
    values: dict[str, Any] = {}
    for key, value in section:
        default = type(section).model_fields[key].default
        if isinstance(value, BaseModel):
            values[key] = _values(value)
        elif type(value) is type(default) and type(value) not in (int, float, str):
            if value != default:
                values[key] = list(value) if isinstance(value, tuple) else value
        elif key == "datasets":
            values[key] = list(map(_values, value))
        elif key == "models":
            values[key] = {name: _values(entry) for name, entry in value.items()}
        else:
            values[key] = list(value) if key == "metrics" else value
    return values
