"""A config file, or its equivalent in plain values, to a validated and frozen study."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from rlr.bundled import bundled
from rlr.config.aliases import DEFAULT_MODELS
from rlr.config.model import Model, check_model
from rlr.config.problems import Origin, Place, Problem
from rlr.config.schema import Settings, explain
from rlr.config.yaml import parse
from rlr.core.metrics import Metric, resolve_metrics
from rlr.errors import InputError, did_you_mean

_SOURCES = ("bundled", "path", "openml", "openml_task", "openml_suite")
_TEXT_KEYS = ("name", "control", "contenders", "published")
_DATASET_TEXT_KEYS = ("name", "bundled", "path", "positive", "missing", "sep", "encoding")


@dataclass(frozen=True)
class Study:
    name: str
    settings: Settings
    models: tuple[Model, ...]
    # Paths in the settings are relative to this.
    folder: Path
    origin: Origin

    @property
    def metrics(self) -> tuple[Metric, ...]:
        """Those to report, then the one to select by if it is not among them."""
        settings = self.settings
        names = [*settings.metrics, *filter(None, [settings.select_by])]
        return resolve_metrics(names, settings.protocol)


def load_study(config: str | Path) -> Study:
    """Read a config file, or a bundled study by name."""
    path = _locate(Path(config).expanduser())
    parsed = parse(path, _is_text)
    origin = Origin(str(path), parsed.lines)
    if not isinstance(parsed.value, dict):
        raise InputError(
            f'{path}: a config is a mapping with the key "datasets". `rlr init` writes one.'
        )
    return make_study(parsed.value, path.stem, path.parent, origin, parsed.problems)


def make_study(
    values: dict[str, Any], name: str, folder: Path, origin: Origin, known: Sequence[Problem] = ()
) -> Study:
    """Validate a config's values, and raise one error that lists every problem."""
    problems = list(known)
    settings = None
    try:
        settings = Settings.model_validate(values)
    except ValidationError as error:
        problems += explain(error)

    entries = DEFAULT_MODELS if values.get("models") is None else values["models"]
    entries = entries if isinstance(entries, dict) else {}
    seed = settings.cv.seed if settings else 0
    models = [check_model(key, entry, folder, seed, problems) for key, entry in entries.items()]
    problems += _source_problems(values.get("datasets"))
    problems += _reference_problems(values, list(entries))
    if settings and settings.optimism and settings.protocol == "paper":
        message = "this protocol already picks on the test folds. Use protocol: nested."
        problems.append(Problem(("optimism",), message))
    if problems or settings is None:
        raise origin.error(problems)
    return Study(settings.name or name, settings, tuple(filter(None, models)), folder, origin)


def _locate(path: Path) -> Path:
    studies = {file.stem: file for file in sorted(bundled("configs").glob("*.yaml"))}
    if path.is_file():
        return path
    if str(path) in studies:
        return studies[str(path)]
    nearby = [str(file) for file in path.parent.glob("*.y*ml")]
    hint = did_you_mean(path, [*studies, *nearby])
    raise InputError(
        f"{path}: no such config file.{hint} The bundled studies are: {', '.join(studies)}."
    )


def _is_text(place: Place, typed: str) -> bool:
    """Tell where a scalar is a name, so that 007 or 1e3 must not become a number."""
    if place[:1] == ("datasets",):
        has_leading_zero = len(typed) > 1 and typed.startswith("0")
        return len(place) < 3 or place[2] in _DATASET_TEXT_KEYS or has_leading_zero
    return bool(place) and place[0] in _TEXT_KEYS and typed != "null"


def _source_problems(datasets: Any) -> Iterator[Problem]:
    for position, entry in enumerate(datasets if isinstance(datasets, list) else []):
        if isinstance(entry, dict) and sum(entry.get(key) is not None for key in _SOURCES) != 1:
            yield Problem(("datasets", position), f"give exactly one of: {', '.join(_SOURCES)}.")


def _reference_problems(values: dict[str, Any], models: list[str]) -> Iterator[Problem]:
    for key in ("control", "contenders"):
        names = values.get(key)
        for name in names if isinstance(names, list) else [names]:
            if isinstance(name, str) and name not in models:
                hint = did_you_mean(name, models) or f" The models are: {', '.join(models)}."
                yield Problem((key,), f'no model is named "{name}".{hint}')
