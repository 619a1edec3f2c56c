"""`Config`: a study as it was given in a file, by flags, from Python or by a run folder."""

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from rlr.config.problems import Place, Problem
from rlr.config.yaml import parse
from rlr.execution.user_code import UserCode
from rlr.learners.aliases import DEFAULT_MODELS, DefaultModels
from rlr.messages.errors import InputError, did_you_mean
from rlr.system.bundled import bundled
from rlr.system.files import user_path

_MOST_SHOWN = 40


@dataclass(frozen=True, eq=False)
class Config:
    """Unchecked values, and where they came from, so that a message can point there."""

    values: dict[str, Any]
    # Where its paths start from, and where its modules lie.
    folder: Path = field(default_factory=Path)
    # The YAML file or, with flags, the table.
    source: Path | None = None
    # Of a YAML file: where each value stands, and what was mistyped.
    lines: Mapping[Place, int] = field(default_factory=dict)
    problems: Sequence[Problem] = ()
    # The keys that rlr added to the user's, and so does not warn of.
    implied: Collection[str] = ()
    # What stands in if it names no models.
    defaults: DefaultModels = DEFAULT_MODELS
    # A run folder may give only a part of its study, and modules in place of the folder's.
    is_stored: bool = False
    code: UserCode | None = None

    @property
    def names_models(self) -> bool:
        return self.values.get("models") is not None

    @property
    def from_flags(self) -> bool:
        return bool(self.source and not self.lines)

    def error(self, problems: Sequence[Problem]) -> InputError:
        """Return one error that lists the problems in the order of the file."""
        messages = list(dict.fromkeys(map(self.describe, sorted(problems, key=self._line))))
        if len(messages) > _MOST_SHOWN:
            messages[_MOST_SHOWN:] = [f"… and {len(messages) - _MOST_SHOWN} more."]
        return InputError("\n".join(messages))

    def refuse(self, problems: Sequence[Problem]) -> None:
        """Raise that error, unless there are only warnings."""
        if faults := [problem for problem in problems if not problem.code]:
            raise self.error(faults)

    @contextlib.contextmanager
    def blaming(self, key: str) -> Iterator[None]:
        """Report an `InputError` at this key."""
        try:
            yield
        except InputError as error:
            raise self.error([Problem((key,), str(error))]) from None

    def describe(self, problem: Problem) -> str:
        if self.from_flags:
            return _flag_of(problem.place) + problem.message
        path = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in problem.place)
        line = f"{self.source}:{self._line(problem)}" if self.source else ""
        return ": ".join(filter(None, [line, path.removeprefix("."), problem.message]))

    def _line(self, problem: Problem) -> int:
        place = problem.place
        while place and place not in self.lines:
            place = place[:-1]
        return problem.line or self.lines.get(place, 1)


def _flag_of(place: Place) -> str:
    """Name the flag of `rlr run --data` that a value came from."""
    if place[0] in ("metrics", "select_by", "rank_by"):
        return "--metric: "
    key = "threshold" if "threshold" in place else place[2] if len(place) > 2 else place[0]
    return "" if key in ("datasets", "models") else f"--{key}: "


def read_config(config: str | PathLike[str]) -> Config:
    """Read a config file, or a bundled study by name."""
    if not (path := user_path(config)).is_file():
        studies = {file.stem: file for file in sorted(bundled("configs").glob("*.yaml"))}
        if str(path) not in studies:
            hint = did_you_mean(path, [*studies, *map(str, path.parent.glob("*.y*ml"))])
            raise InputError(
                f"{path}: no such config file.{hint} The bundled studies are: {', '.join(studies)}."
            )
        path = studies[str(path)]
    values, lines, problems = parse(path)
    if not isinstance(values, dict):
        raise InputError(
            f'{path}: a config is a mapping with the key "datasets". `rlr init` writes one.'
        )
    return Config(values, path.parent, path, lines, problems)
