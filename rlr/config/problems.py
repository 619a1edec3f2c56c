"""What is wrong in a config, and where."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from rlr.messages.errors import InputError

# The keys and list positions that lead to a value.
Place = tuple[str | int, ...]

_MOST_SHOWN = 40


@dataclass(frozen=True)
class Problem:
    place: Place
    message: str
    line: int | None = None


@dataclass(frozen=True)
class Origin:
    """The file that a study came from; `file` is empty for one from Python or from flags."""

    file: str = ""
    lines: Mapping[Place, int] = field(default_factory=dict)
    from_flags: bool = False

    def error(self, problems: Iterable[Problem]) -> InputError:
        """Return one error that lists the problems in the order of the file."""
        messages = list(dict.fromkeys(map(self.describe, sorted(problems, key=self._line))))
        if len(messages) > _MOST_SHOWN:
            messages[_MOST_SHOWN:] = [f"… and {len(messages) - _MOST_SHOWN} more."]
        return InputError("\n".join(messages))

    @contextlib.contextmanager
    def blaming(self, key: str) -> Iterator[None]:
        """Report an `InputError` at this key of the config."""
        try:
            yield
        except InputError as error:
            raise self.error([Problem((key,), str(error))]) from None

    def _line(self, problem: Problem) -> int:
        place = problem.place
        while place and place not in self.lines:
            place = place[:-1]
        return problem.line or self.lines.get(place, 1)

    def describe(self, problem: Problem) -> str:
        if self.from_flags:
            return _flag_of(problem.place) + problem.message
        path = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in problem.place)
        line = f"{self.file}:{self._line(problem)}" if self.file else ""
        return ": ".join(filter(None, [line, path.removeprefix("."), problem.message]))


def _flag_of(place: Place) -> str:
    """Name the flag of `rlr run --data` that a value came from."""
    if "threshold" in place:
        return "--threshold: "
    if place[0] in ("metrics", "select_by", "rank_by"):
        return "--metric: "
    key = place[2] if len(place) > 2 else place[0]
    return "" if key in ("datasets", "models") else f"--{key}: "
