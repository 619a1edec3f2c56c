"""The saved model: a zip of a JSON card and the fitted objects."""

import contextlib
import hashlib
import io
import json
import warnings
import zipfile
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, model_validator

from rlr.core.choosing.final import Predictor
from rlr.core.prediction import one_line
from rlr.data.column_types.registry import is_valid_schema
from rlr.data.profile import is_named_like_an_id
from rlr.data.schema import Schema
from rlr.execution.user_code import Module, UserCode
from rlr.messages.errors import InputError
from rlr.messages.wording import listed
from rlr.results.codec import Payload, decode, holds_code
from rlr.results.native_structures import is_sound
from rlr.results.trusted import ADD_TRUST
from rlr.system.files import has_content, write_atomically

MODEL_FORMAT = 2
MAX_BYTES = 4_000_000_000
_CARD = "model.json"
_CHANGED = (
    "it was edited or damaged, so this is not a model that `rlr fit` saved. Copy it again, or run "
    "`rlr fit` again."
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
    probe_answers: dict[str, list[Any]] = {}
    # Format 1 has these instead: the scores alone or, without any, the predictions.
    probe_outputs: list[list[float]] = []
    # The user's own modules, by name: the file that each came from, and its source.
    modules: dict[str, tuple[str, str]] = {}

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        has_probes = {len(row) for row in self.probe_rows} == {len(self.columns.features)} - {0}
        has_answers = self.probe_answers or self.probe_outputs
        if not (is_valid_schema(self.columns) and has_probes and has_answers):
            raise ValueError("the card contradicts itself")
        return self

    def is_identifier(self, column: str) -> bool:
        """Tell whether a column of new rows is copied beside their predictions."""
        was_set_aside = column.casefold() in {name.casefold() for name in self.identifiers}
        return was_set_aside or (is_named_like_an_id(column) and column != self.columns.target)


def write_model(path: Path, card: Card, payload: Payload) -> None:
    check_replaceable(path)
    buffer, stored = io.BytesIO(), card.model_dump()
    stored["sha256"] = _checksum(stored, payload)
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_CARD, json.dumps(stored, indent=1, ensure_ascii=False))
        for name, content in payload.items():
            archive.writestr(name, content)
    write_atomically(path, buffer.getvalue())


def _checksum(stored: dict[str, Any], payload: Payload) -> str:
    """Hash all that decides a prediction: how rows are read, and the fitted objects."""
    total = hashlib.sha256(json.dumps(stored["columns"], sort_keys=True).encode())
    for name in sorted(payload):
        total.update(payload[name])
    return total.hexdigest()


def check_replaceable(path: Path) -> None:
    """A model replaces only another model."""
    if path.is_dir() or (has_content(path) and not _is_ours(path)):
        raise InputError(f"{path}: this exists, and is not a saved model. Give --out another name.")


def _is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(64)
    return start.startswith(b"PK") and _CARD.encode() in start


def read_model(path: Path, trust: bool) -> tuple[Card, Payload, Predictor]:
    try:
        card, payload = _unpack(path)
        if holds_code(payload) and not trust:
            raise InputError(
                f"{card.name} holds code of its own, which loading it would run. {ADD_TRUST}"
            )
        return card, payload, _load(card, payload, trust)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def importable_modules(card: Card, payload: Payload) -> contextlib.AbstractContextManager[None]:
    """Let the user's modules that the file holds be imported."""
    modules = {k: Module(file, text.encode("latin-1")) for k, (file, text) in card.modules.items()}
    return UserCode("", modules if holds_code(payload) else {}).importable()


def refit_remedy(card: Card) -> str:
    made_with = listed(f"{name} {version}" for name, version in card.versions.items())
    return f"It was saved with {made_with}: install those, or run `rlr fit` again."


def _load(card: Card, payload: Payload, trust: bool) -> Predictor:
    try:
        with warnings.catch_warnings(action="ignore"), importable_modules(card, payload):
            predictor = decode(payload, trust)
            is_whole = isinstance(predictor, Predictor) and is_sound(predictor)
            if is_whole and predictor.classes == len(card.columns.classes):
                return predictor
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"cannot be loaded here ({one_line(error)}). {refit_remedy(card)}"
        ) from None
    raise InputError(_CHANGED)


def _unpack(path: Path) -> tuple[Card, Payload]:
    if not path.is_file():
        raise InputError("there is no such file. Name the one that `rlr fit` wrote.")
    if not _is_ours(path):
        raise InputError("this is not a model that `rlr fit` saved. Name one.")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise InputError(
                    f"unpacked, it is over the limit of {MAX_BYTES:,} bytes. Fit a smaller model."
                )
            payload = {name: archive.read(name) for name in archive.namelist()}
        stored = json.loads(payload.pop(_CARD))
        if stored["rlr_model_format"] > MODEL_FORMAT:
            raise InputError(
                f"its format is {stored['rlr_model_format']}, and this rlr reads up to "
                f"{MODEL_FORMAT}. Upgrade rlr."
            )
        # Format 1 has no checksum.
        if stored.get("sha256") not in (None, _checksum(stored, payload)):
            raise InputError(_CHANGED)
        return Card.model_validate(stored), payload
    except InputError:
        raise
    except Exception:  # zipfile, json and pydantic report damage in many ways.
        raise InputError(
            "the file is cut short, damaged or not rlr's. Copy it again, or run `rlr fit` again."
        ) from None
