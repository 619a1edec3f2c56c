"""The saved model, format 1: a zip of a JSON card and the fitted objects."""

import importlib
import io
import json
import pickle
import warnings
import zipfile
import zlib
from pathlib import Path
from typing import Any

import cloudpickle
from pydantic import BaseModel, ConfigDict

from rlr.core.choosing.final import Predictor
from rlr.core.prediction import one_line
from rlr.data.schema import Schema
from rlr.errors import InputError
from rlr.execution.user_code import Module, UserCode
from rlr.files import write_atomically
from rlr.wording import listed

MODEL_FORMAT = 1
MAX_BYTES = 4_000_000_000
_CARD, _SAFE, _CODE = "model.json", "predictor.skops", "predictor.pickle"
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

    @property
    def code(self) -> UserCode:
        return UserCode(
            "",
            {k: Module(file, text.encode("latin-1")) for k, (file, text) in self.modules.items()},
        )


def to_payload(predictor: Predictor) -> tuple[str, bytes]:
    """Return the fitted objects in the form that runs no code, if they have one."""
    import skops.io

    try:
        with warnings.catch_warnings(action="ignore"):
            content = skops.io.dumps(predictor)
            _load_safely(content)
        return _SAFE, content
    except Exception:  # skops refuses in many ways what it cannot hold.
        return _CODE, cloudpickle.dumps(predictor)


def needs_trust(payload: tuple[str, bytes]) -> bool:
    return payload[0] == _CODE


def write_model(path: Path, card: Card, payload: tuple[str, bytes]) -> None:
    check_replaceable(path)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_CARD, json.dumps(card.model_dump(), indent=1, ensure_ascii=False))
        archive.writestr(*payload)
    write_atomically(path, buffer.getvalue())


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
    card, payload = _unpack(path)
    if needs_trust(payload) and not trust:
        raise InputError(
            f"{path}: {card.name} holds code of its own, which loading it would run. If you trust "
            "whoever made the file, add --trust (from Python, trust=True)."
        )
    try:
        with warnings.catch_warnings(action="ignore"):
            if not needs_trust(payload):
                return card, payload, _load_safely(payload[1], trust)
            with card.code.importable():
                return card, payload, pickle.loads(payload[1])
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except Exception as error:
        raise InputError(
            f"{path}: cannot be loaded here ({one_line(error)}). {refit_remedy(card)}"
        ) from None


def refit_remedy(card: Card) -> str:
    made_with = listed(f"{name} {version}" for name, version in card.versions.items())
    return f"It was saved with {made_with}: install those, or run `rlr fit` again."


def _unpack(path: Path) -> tuple[Card, tuple[str, bytes]]:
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
            return Card.model_validate(stored), (name, archive.read(name))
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


def _load_safely(content: bytes, trust: bool = False) -> Predictor:
    import skops.io

    named = skops.io.get_untrusted_types(data=content)
    if not trust and (foreign := [name for name in named if not _is_known_class(name)]):
        raise InputError(
            f"it holds {listed(foreign, most=4)}, which could run code. If you trust whoever made "
            "the file, add --trust (from Python, trust=True)."
        )
    predictor = skops.io.loads(content, trusted=named)
    if not isinstance(predictor, Predictor):
        raise InputError("this is not a model that `rlr fit` saved. Name one.")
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
