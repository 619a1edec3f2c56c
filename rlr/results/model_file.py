"""The saved model, format 1: a zip of a JSON card and the fitted objects."""

import hashlib
import importlib
import io
import json
import pickle
import warnings
import zipfile
import zlib
from pathlib import Path
from typing import Any, Self

import cloudpickle
import pandas as pd
from pydantic import BaseModel, ConfigDict, model_validator
from sklearn.base import BaseEstimator

from rlr.core.choosing.final import Predictor
from rlr.core.prediction import one_line
from rlr.data.columns.dates import PARTS
from rlr.data.profile import is_named_like_an_id
from rlr.data.schema import Schema
from rlr.errors import InputError
from rlr.execution.user_code import Module, UserCode
from rlr.files import write_atomically
from rlr.results.native_structures import is_sound, parts_of
from rlr.wording import listed

MODEL_FORMAT = 1
MAX_BYTES = 4_000_000_000
_CARD, _SAFE, _CODE = "model.json", "predictor.skops", "predictor.pickle"
_CHANGED = (
    "it was edited or damaged, so this is not a model that `rlr fit` saved. Copy it again, or run "
    "`rlr fit` again."
)
# Beside those that skops trusts: classes that hold only data, and import nothing that is named.
_OUR_PACKAGES = (
    "rlr.models.",
    "rlr.learners.",
    "rlr.core.choosing.final.",
    "rlr.core.choosing.adjustment.",
    "rlr.core.fitting.preprocessing.",
)
_OTHERS = (
    *(
        "sklearn._loss.",
        "sklearn.calibration.",
        "sklearn.compose._column_transformer.",
        "sklearn.ensemble._hist_gradient_boosting.",
    ),
    *(
        "sklearn.metrics._dist_metrics.",
        "sklearn.neighbors._ball_tree.",
        "sklearn.neighbors._kd_tree.",
    ),
    *(
        "sklearn.neural_network._stochastic_optimizers.",
        "sklearn.tree._tree.",
        "sklearn.linear_model._sgd_fast.",
    ),
    *("lightgbm.basic.Booster", "lightgbm.sklearn.", "xgboost.core.Booster", "xgboost.sklearn."),
    *(
        "catboost.core.CatBoostClassifier",
        "catboost.core.CatBoostRegressor",
        "interpret.glassbox._ebm.",
    ),
    *("numpy.dtype", "collections.OrderedDict"),
)


class Card(BaseModel):
    """What is known of a saved model without loading it."""

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")

    rlr_model_format: int = MODEL_FORMAT
    name: str
    dataset: str
    rows: int
    columns: Schema
    # The training table's columns that tell rows apart, to be copied beside predictions.
    identifiers: list[str]
    params: list[dict[str, Any]]
    threshold: float | None
    # By metric: the study's estimate for this procedure, from held-out rows.
    scores: dict[str, float]
    versions: dict[str, str]
    # Made-up rows and what the model gave for them, to tell whether an upgrade has changed it.
    probe_rows: list[list[float]]
    probe_outputs: list[list[float]]
    # The user's own modules, by name: the file that each came from, and its source.
    modules: dict[str, tuple[str, str]] = {}

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        schema, width = self.columns, len(self.columns.columns)
        positions = [schema.target_position, *(feature.position for feature in schema.features)]
        name_lists = [schema.classes, [feature.name for feature in schema.features]]
        name_lists += [feature.categories or () for feature in schema.features]
        if not (
            all(0 <= position < width for position in positions)
            and all(len(set(names)) == len(names) and all(names) for names in name_lists)
            and all(feature.date_part in (None, *PARTS) for feature in schema.features)
            and all(feature.decimal in (None, ".", ",") for feature in schema.features)
            and {len(row) for row in self.probe_rows} == {len(schema.features)} - {0}
            and len(self.probe_outputs) == len(self.probe_rows) > 0
        ):
            raise ValueError("the card contradicts itself")
        for zone in {feature.zone for feature in schema.features} - {None}:
            pd.Timestamp(0, tz=zone)  # It raises if there is no such zone.
        return self

    def is_identifier(self, column: str) -> bool:
        """Tell whether a column of new rows is copied beside their predictions."""
        was_set_aside = column.casefold() in {name.casefold() for name in self.identifiers}
        return was_set_aside or (is_named_like_an_id(column) and column != self.columns.target)

    @property
    def code(self) -> UserCode:
        return UserCode(
            "",
            {k: Module(file, text.encode("latin-1")) for k, (file, text) in self.modules.items()},
        )


def to_payload(predictor: Predictor) -> tuple[str, bytes]:
    """Return the fitted objects in the form that runs no code, if they have one."""
    import skops.io

    # scikit-learn's record of who asked for the weights has served, and skops cannot hold it.
    for part in parts_of(predictor):
        if isinstance(part, BaseEstimator):
            vars(part).pop("_metadata_request", None)
    try:
        with warnings.catch_warnings(action="ignore"):
            content = skops.io.dumps(predictor)
            _load_safely(content, _types_in(content, trust=False))
        return _SAFE, content
    except Exception:  # skops refuses in many ways what it cannot hold.
        return _CODE, cloudpickle.dumps(predictor)


def needs_trust(payload: tuple[str, bytes]) -> bool:
    return payload[0] == _CODE


def write_model(path: Path, card: Card, payload: tuple[str, bytes]) -> None:
    check_replaceable(path)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        stored = card.model_dump()
        stored["sha256"] = _checksum(stored, payload)
        archive.writestr(_CARD, json.dumps(stored, indent=1, ensure_ascii=False))
        archive.writestr(*payload)
    write_atomically(path, buffer.getvalue())


def _checksum(stored: dict[str, Any], payload: tuple[str, bytes]) -> str:
    """Hash all that decides a prediction: how rows are read, and the fitted objects."""
    return hashlib.sha256(
        json.dumps(stored["columns"], sort_keys=True).encode() + payload[1]
    ).hexdigest()


def check_replaceable(path: Path) -> None:
    """A model replaces only another model."""
    if path.exists() and (path.is_dir() or path.stat().st_size):
        start = b"" if path.is_dir() else _start_of(path)
        if not _is_ours(start):
            raise InputError(
                f"{path}: this exists, and is not a saved model. Give --out another name."
            )


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(64)


def _is_ours(start: bytes) -> bool:
    return start.startswith(b"PK") and _CARD.encode() in start


def read_model(path: Path, trust: bool) -> tuple[Card, tuple[str, bytes], Predictor]:
    card, payload, is_intact = _unpack(path)
    if needs_trust(payload) and not trust:
        raise InputError(
            f"{path}: {card.name} holds code of its own, which loading it would run. If you trust "
            "whoever made the file, add --trust (from Python, trust=True)."
        )
    try:
        with warnings.catch_warnings(action="ignore"):
            types = [] if needs_trust(payload) else _types_in(payload[1], trust)
            if not is_intact:
                raise InputError(_CHANGED)
            if needs_trust(payload):
                with card.code.importable():
                    predictor = pickle.loads(payload[1])
            else:
                predictor = _load_safely(payload[1], types)
            if predictor.classes != len(card.columns.classes):
                raise InputError(_CHANGED)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except Exception as error:
        raise InputError(
            f"{path}: cannot be loaded here ({one_line(error)}). {refit_remedy(card)}"
        ) from None
    return card, payload, predictor


def refit_remedy(card: Card) -> str:
    made_with = listed(f"{name} {version}" for name, version in card.versions.items())
    return f"It was saved with {made_with}: install those, or run `rlr fit` again."


def _unpack(path: Path) -> tuple[Card, tuple[str, bytes], bool]:
    """Also tell whether the two match their checksum, which the first models went without."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. Name the one that `rlr fit` wrote.")
    if not _is_ours(_start_of(path)):
        raise InputError(f"{path}: this is not a model that `rlr fit` saved. Name one.")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise InputError(
                    f"{path}: unpacked, it is over the limit of {MAX_BYTES:,} bytes. Fit a "
                    f"smaller model."
                )
            stored = json.loads(archive.read(_CARD))
            if stored["rlr_model_format"] > MODEL_FORMAT:
                raise InputError(
                    f"{path}: its format is {stored['rlr_model_format']}, and this rlr reads up to "
                    f"{MODEL_FORMAT}. Upgrade rlr."
                )
            name = _SAFE if _SAFE in archive.namelist() else _CODE
            payload = name, archive.read(name)
            is_intact = stored.get("sha256") in (None, _checksum(stored, payload))
            return Card.model_validate(stored), payload, is_intact
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        ValueError,
        KeyError,
        TypeError,
        RuntimeError,
        OSError,
    ):
        raise InputError(
            f"{path}: the file is cut short, damaged or not rlr's. Copy it again, or run "
            f"`rlr fit` again."
        ) from None


def _types_in(content: bytes, trust: bool) -> list[str]:
    import skops.io

    named = skops.io.get_untrusted_types(data=content)
    if not trust and (foreign := [name for name in named if not _is_known_class(name)]):
        raise InputError(
            f"it holds {listed(foreign, most=4)}, which could run code. If you trust whoever made "
            "the file, add --trust (from Python, trust=True)."
        )
    return named


def _load_safely(content: bytes, types: list[str]) -> Predictor:
    import skops.io

    predictor = skops.io.loads(content, trusted=types)
    if not isinstance(predictor, Predictor):
        raise InputError("this is not a model that `rlr fit` saved. Name one.")
    if not is_sound(predictor):
        raise InputError(_CHANGED)
    return predictor


def _is_known_class(name: str) -> bool:
    """A module's own classes only: not its functions, nor what it imports from elsewhere."""
    if name == "sklearn.metrics.pairwise.rbf_kernel":  # The one function that an alias holds.
        return True
    if not name.startswith((*_OUR_PACKAGES, *_OTHERS)):
        return False
    module, _, attribute = name.rpartition(".")
    found = getattr(importlib.import_module(module), attribute, None)
    # One that this version lacks fails to load, with the remedy for that.
    return found is None or (isinstance(found, type) and found.__module__ == module)
