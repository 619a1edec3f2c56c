"""The saved model: a zip of a JSON card and the fitted objects."""

import contextlib
import hashlib
import io
import json
import os
import warnings
import zipfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator

from rlr.core.choosing.final import Predictor
from rlr.core.prediction import Array, Prediction, one_line
from rlr.data.dataset import from_matrix
from rlr.data.identifiers import is_named_like_an_id
from rlr.data.schema import Schema, is_valid_schema
from rlr.messages.errors import InputError
from rlr.messages.wording import listed
from rlr.results.codec import Payload, decode, holds_code
from rlr.results.model_migrations import (
    excuse_scores,
    mend,
    metrics_named,
    migrated_card,
    migrated_payload,
)
from rlr.results.native_structures import is_sound
from rlr.results.training_summary import TrainingSummary, summary_of_sample
from rlr.results.trusted import ADD_TRUST
from rlr.system.files import check_free, start_of, write_atomically

MODEL_FORMAT = 3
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
    # Whether the fitted objects keep training rows.
    holds_rows: bool
    versions: dict[str, str]
    # Made-up rows and what the model gave for them, to tell whether an upgrade has changed it.
    probe_rows: list[list[float]]
    probe_answers: dict[str, list[Any]]
    # The user's own modules, by name: the file that each came from, and its source.
    modules: dict[str, tuple[str, str]] = {}
    # The environment variables that stand for secrets in the user's own objects.
    variables: list[str] = []
    # The best model of its study that `rlr export` takes, if one is known.
    exportable_choice: str = ""
    # When it was fitted, in ISO 8601, and what `rlr score` compares new rows with. Older files have
    # neither.
    trained: str | None = None
    summary: TrainingSummary | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        has_probes = {len(row) for row in self.probe_rows} == {len(self.columns.features)} - {0}
        is_whole = has_probes and (self.summary is None or self.summary.fits(self.columns))
        if not (is_valid_schema(self.columns) and is_whole and self.probe_answers):
            raise ValueError("the card contradicts itself")
        return self

    @cached_property
    def training(self) -> TrainingSummary:
        sample, metrics = np.array(self.probe_rows), metrics_named(self.scores)
        return self.summary or summary_of_sample(self.columns, sample, self.rows, metrics)

    def importable(self, is_trusted: bool) -> contextlib.AbstractContextManager[None]:
        """Let the user's modules that the file holds be imported."""
        if not (is_trusted and self.modules):
            return contextlib.nullcontext()
        from rlr.execution.user_code import Module, UserCode

        held = {k: Module(file, text.encode("latin-1")) for k, (file, text) in self.modules.items()}
        return UserCode("", held).importable()

    def is_identifier(self, column: str) -> bool:
        """Tell whether a column of new rows is copied beside their predictions."""
        was_set_aside = column.casefold() in {name.casefold() for name in self.identifiers}
        return was_set_aside or (is_named_like_an_id(column) and column != self.columns.target)


@dataclass(frozen=True, eq=False)
class ModelFile:
    card: Card
    predictor: Predictor
    # Whether it holds code, which loading runs.
    needs_trust: bool
    # The file's bytes, in the format that they were first saved in.
    content: bytes

    @classmethod
    def of(cls, card: Card, predictor: Predictor, payload: Payload) -> Self:
        buffer, stored = io.BytesIO(), card.model_dump()
        stored["sha256"] = _checksum(stored, payload)
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(_CARD, json.dumps(stored, indent=1, ensure_ascii=False))
            for name, content in payload.items():
                archive.writestr(name, content)
        return cls(card, predictor, holds_code(payload), buffer.getvalue())

    def write(self, path: Path) -> None:
        check_replaceable(path)
        write_atomically(path, self.content)

    def importable(self) -> contextlib.AbstractContextManager[None]:
        return self.card.importable(self.needs_trust)


def probe(predictor: Predictor, schema: Schema, rows: Array) -> Prediction:
    """Predict a card's probe rows, in which a category is given by its code."""
    with warnings.catch_warnings(action="ignore"):
        return predictor.predict(from_matrix(rows, schema))


def _checksum(stored: dict[str, Any], payload: Payload) -> str:
    """Hash all that decides a prediction: how rows are read, and the fitted objects."""
    total = hashlib.sha256(json.dumps(stored["columns"], sort_keys=True).encode())
    for name in sorted(payload):
        total.update(payload[name])
    return total.hexdigest()


def check_replaceable(path: Path) -> None:
    check_free(path, _is_ours, "is not a saved model")


def _is_ours(path: Path) -> bool:
    return (start := start_of(path)).startswith(b"PK") and _CARD.encode() in start


def read_model(path: Path, trust: bool) -> ModelFile:
    try:
        if not path.is_file():
            raise InputError("there is no such file. Name the one that `rlr fit` wrote.")
        if not _is_ours(path):
            raise InputError("this is not a model that `rlr fit` saved. Name one.")
        return open_model(path.read_bytes(), trust)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def open_model(content: bytes, trust: bool) -> ModelFile:
    card, payload = _unpack(content)
    if (needs_trust := holds_code(payload)) and not trust:
        raise InputError(
            f"{card.name} holds code of its own, which loading it would run. {ADD_TRUST}"
        )
    with warnings.catch_warnings(action="ignore"), card.importable(needs_trust):
        predictor = _decoded(card, payload, trust)
        # A bag decides by its mean scores, unless it was saved without them.
        is_bag = len(predictor.members) > 1
        if card.rlr_model_format < 3 and not (is_bag and _answers_as_saved(card, predictor)):
            excuse_scores(predictor)
        if not _answers_as_saved(card, predictor):
            raise InputError(f"here it does not predict as it did when saved. {_remedy(card)}")
    if card.rlr_model_format < 3:
        mend(predictor, card.columns, np.array(card.probe_rows))
    return ModelFile(card, predictor, needs_trust, content)


def _remedy(card: Card) -> str:
    if unset := [name for name in card.variables if name not in os.environ]:
        return f"Set {listed(unset)} in the environment, as when it was fitted."
    made_with = listed(f"{name} {version}" for name, version in card.versions.items())
    return f"It was saved with {made_with}: install those, or run `rlr fit` again."


def _decoded(card: Card, payload: Payload, trust: bool) -> Predictor:
    try:
        predictor = decode(payload, trust)
        is_whole = isinstance(predictor, Predictor) and is_sound(predictor)
        if is_whole and predictor.classes == len(card.columns.classes):
            return predictor
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"cannot be loaded here ({one_line(error)}). {_remedy(card)}") from None
    raise InputError(_CHANGED)


def _answers_as_saved(card: Card, predictor: Predictor) -> bool:
    """Compare the threshold, and every output for the probe rows, with those on the card."""
    try:
        found = probe(predictor, card.columns, np.array(card.probe_rows))
        ranking = found.predicted[:, None] if found.scores is None else found.scores
        outputs = {**found.outputs, "ranking": ranking}
        pairs = [(outputs[name], saved) for name, saved in card.probe_answers.items()]
        return predictor.adjustment.threshold == card.threshold and all(
            np.allclose(now, saved, 1e-5, 1e-7 * np.abs(now[np.isfinite(now)]).max(initial=0))
            for now, saved in pairs
        )
    except Exception:
        return False


def _unpack(content: bytes) -> tuple[Card, Payload]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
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
        return Card.model_validate(migrated_card(stored)), migrated_payload(payload)
    except InputError:
        raise
    except Exception:  # zipfile, json and pydantic report damage in many ways.
        raise InputError(
            "the file is cut short, damaged or not rlr's. Copy it again, or run `rlr fit` again."
        ) from None
