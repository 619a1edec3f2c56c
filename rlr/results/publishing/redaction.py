"""Text, source and settings as a run folder may hold them."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from rlr.core.spec import Spec
from rlr.data.columns.categories import FEWEST_ROWS
from rlr.data.dataset import Dataset
from rlr.execution.fingerprints import digest
from rlr.execution.user_code import collect
from rlr.results.manifest import FROM_HOME, PYTHON_OBJECT, Manifest
from rlr.results.publishing.secrets import (
    Place,
    is_secret,
    leaves,
    secrets_in_source,
    secrets_within,
    with_leaves,
)
from rlr.results.publishing.values import as_values
from rlr.system.files import user_path
from rlr.system.veiled_paths import veiled

HIDDEN = "<hidden>"
_STAND_INS = ("${", HIDDEN, FROM_HOME, PYTHON_OBJECT)
# Shorter text turns up by chance. Up to the second length, it counts only as a whole word.
_SHORTEST, _DISTINCTIVE = 3, 8
# Quoted text that starts as a path does, or else any word.
_WORD = re.compile(r"""(?<=["'])(?:~?/|\w:\\)[^"'\n{}]*(?=["'])|[^\s"'`{}()\[\]<>,]+""")
_NUMBER = re.compile(r"(?<![\w.])\d+(\.\d+)?(?!\w)")
_QUOTED = re.compile(r"""(?<=["'])[^"'\n]+(?=["'])""")
# A comment, or a string of any kind. One that is left open runs to the end.
_TEXT_IN_CODE = re.compile(r"#[^\n]*|(\"{3}|'{3}|\"|')(?:\\.|.)*?(?:\1|\Z)", re.DOTALL)
_PATH = re.compile(r"(.*?(?:^|=|:///?(?=/)))((?:~?/|[A-Za-z]:[\\/]).+)")


def is_path(place: Place) -> bool:
    """Tell whether a place in a spec holds a path that starts from the config's folder."""
    is_file = place[0] == "datasets" and place[2:] in [("path",), ("test",), ("folder",)]
    return is_file or place[0] in ("baselines", "published")


def free_part(place: Place) -> Place:
    """Return the end of a place in a spec, from where it is passed on to code as it is."""
    opening = (at for at, key in enumerate(place) if key in ("args", "params", "grid", "space"))
    return place[next((at for at in opening if at > 1), len(place)) :]


def variable_for(place: Place) -> str:
    """Name the environment variable that stands for a secret that was typed at this place."""
    return re.sub(r"[^A-Z0-9]+", "_", "_".join(map(str, ("rlr", *place))).upper())


@dataclass(frozen=True, eq=False)
class Redactor:
    """Hides what it knows to be private, and what looks it. It leaves hidden text as it is."""

    # The folder that the spec's paths start from.
    home: Path = field(default_factory=Path)
    # By a setting's value: what is stored in its place, such as "${SHOP_URL}".
    templates: Mapping[str, str] = field(default_factory=dict)
    secrets: Collection[str] = ()
    datasets: Sequence[Dataset] = ()
    # Whether the settings came from Python, where one may have been computed from the table.
    is_from_python: bool = False

    def knowing(self, spec: Spec, names: Mapping[Place, str]) -> "Redactor":
        """Learn the secrets that are typed in a spec. `names` are of arguments given in a list."""
        typed = {}
        for place, value in leaves(as_values(spec.to_values())):
            free, template = free_part(place), self.templates.get(value, value)
            has_secret = free and is_secret((*free, names.get(place[:4])), template)
            if has_secret or ((free or is_path(place)) and _hides_a_folder(template)):
                typed[str(value)] = f"${{{variable_for(place)}}}"
        return replace(self, templates={**self.templates, **typed}, secrets={*self.secrets, *typed})

    def spec(self, spec: Spec) -> Spec:
        values = self._without_data(as_values(spec.to_values()))
        withheld = set(self._doubtful_arguments(values["datasets"]))

        def stored(place: Place, value: Any) -> Any:
            if place in withheld:
                return f"${{{variable_for(place)}}}"
            if not (is_path(place) and isinstance(value, str)):
                return self._setting(free_part(place), value) if free_part(place) else value
            if value in self.templates or value.startswith((FROM_HOME, "${")):
                return self.templates.get(value, value)
            leaves_home = ".." in Path(value).parts or user_path(value).is_absolute()
            return self._from_home(value) if leaves_home else value

        return Spec.model_validate(with_leaves(values, stored))

    def records(self, manifest: Manifest) -> Manifest:
        """Redact what a manifest says of its datasets and models."""
        datasets, models = {}, {}
        for name, data in manifest.datasets.items():
            notices = [replace(n, sentence=self.text(str(n), is_ours=True)) for n in data.notices]
            texts = data.model_dump(include={"source", "splitting", "inner_splitting"})
            texts = {key: text and self._without(self.secrets, text) for key, text in texts.items()}
            datasets[name] = data.model_copy(update=texts | {"notices": notices})
        for name, model in manifest.models.items():
            settings = model.model_dump(include={"params", "grid", "space", "preprocess"})
            settings = {key: self.values(values) for key, values in settings.items()}
            # A published model's parameters are its table's checksum and note.
            models[name] = model.model_copy(update={} if model.is_published else settings)
        return manifest.model_copy(update={"datasets": datasets, "models": models})

    def values(self, value: Any) -> Any:
        """Return a model's parameters, or any part of them, as JSON can hold them."""
        return with_leaves(
            self._without_data(as_values(value), ("models", "", "params")), self._setting
        )

    def text(self, text: str, is_ours: bool = False) -> str:
        """Return a message, a traceback or what a model printed.

        Our own sentences quote their cells, so a bare word there is a word of the sentence.
        """
        for cell in self._rare_cells if text else ():
            if cell in text:
                needs_quotes = is_ours and not _is_distinctive(cell)
                edge = r"""(?<=["']){}(?=["'])""" if needs_quotes else r"(?<!\w){}(?!\w)"
                text = re.sub(edge.format(re.escape(cell)), HIDDEN, text)
        text = _NUMBER.sub(lambda found: HIDDEN if self._is_a_cell(found[0]) else found[0], text)
        return self._without(self.secrets, text)

    def source(self, source: bytes) -> bytes:
        """Return a module with its strings and comments redacted, so that it is still code.

        It gets one kind of line end, so that its checksum survives git on any system.
        """
        known = {*filter(_is_distinctive, self.secrets), *secrets_in_source(source)}
        text = source.replace(b"\r\n", b"\n").decode(errors="surrogateescape")
        text = _TEXT_IN_CODE.sub(lambda found: self._without(known, found[0]), text)
        return text.encode(errors="surrogateescape")

    def _doubtful_arguments(self, entries: list[dict[str, Any]]) -> Iterator[Place]:
        """Yield the places of the text that is passed to a dataset function of the user's own.

        Any of it may be a password, unless it names a file, or the folder shows it anyway: as the
        dataset's name, or in quotes in the function's source.
        """
        for at, entry in ((at, entry) for at, entry in enumerate(entries) if entry.get("args")):
            modules = collect(self.home, [call := str(entry.get("call"))], anywhere=True).modules
            if not (modules or call.startswith(PYTHON_OBJECT)):
                continue
            code = b"".join(self.source(module.source) for module in modules.values())
            shown = {entry.get("name"), *_QUOTED.findall(code.decode(errors="replace"))}
            for place, value in leaves(entry["args"], ("datasets", at, "args")):
                if isinstance(value, str) and len(value) >= _SHORTEST and value not in shown:
                    is_hidden = value in self.templates or value.startswith(_STAND_INS)
                    is_file = any(map(os.path.exists, (str(self.home / value), value)))
                    if not (is_hidden or is_file or _is_absolute(value)):
                        yield place

    def _without_data(self, value: Any, at: Place = ()) -> Any:
        """Name, in place of its items, a list or mapping that was filled from the table."""
        if not (self.is_from_python and isinstance(value, dict | list | tuple)):
            return value
        if isinstance(value, dict):
            value = {key: self._without_data(item, (*at, key)) for key, item in value.items()}
        else:
            value = type(value)(self._without_data(v, (*at, i)) for i, v in enumerate(value))
        if len(free_part(at)) < 2:  # It is no parameter or argument, but holds them.
            return value
        items = {str(part) for place, leaf in leaves(value) for part in (*place[-1:], leaf)}
        numbers = filter(_NUMBER.fullmatch, (item.lstrip("-") for item in items))
        count = sum(item in self._rare_cells for item in items) + sum(map(self._is_a_cell, numbers))
        if count < FEWEST_ROWS:
            return value
        name = f"{PYTHON_OBJECT}cells {digest(value)[:8]}>"
        return name if isinstance(value, dict) else [name]  # A grid's axis must stay a list.

    def _setting(self, place: Place, value: Any) -> Any:
        if is_secret(place, value) or (isinstance(value, str) and value in self.templates):
            return self.templates.get(str(value), HIDDEN)
        return self._from_home(value) if isinstance(value, str) and _is_absolute(value) else value

    def _from_home(self, given: str) -> str:
        path = self.home / user_path(given)
        return FROM_HOME + veiled(path, self.home, is_folder=path.is_dir() or not path.suffix)

    def _without(self, secrets: Iterable[str], text: str) -> str:
        """Hide these secrets, whatever else looks like one, and the folders in any path."""
        forms = {form for s in secrets for form in (s, repr(s)[1:-1], *secrets_within(s))}
        for secret in sorted(forms, key=len, reverse=True):
            if len(secret) >= _SHORTEST and secret in text:
                edge = "{}" if len(secret) >= _DISTINCTIVE else r"(?<!\w){}(?!\w)"
                text = re.sub(edge.format(re.escape(secret)), HIDDEN, text)
        for folder in self._folders_with_spaces:  # So that they count as one word.
            text = text.replace(folder, folder.replace(" ", "_"))
        text = _WORD.sub(lambda word: _public_part(word[0]), text)
        for secret in secrets_within(text):  # One with a bracket or comma in it is several words.
            text = text.replace(secret, HIDDEN) if len(secret) >= _SHORTEST else text
        return text

    def _is_a_cell(self, number: str) -> bool:
        """A number of five digits or more is not in the table by chance."""
        if len(number.replace(".", "").strip("0")) < 5:
            return False
        at = np.searchsorted(self._numbers, float(number))
        return float(number) in self._numbers[at : at + 1]

    @cached_property
    def _numbers(self) -> Any:
        tables = (dataset.X.select_dtypes("number").to_numpy() for dataset in self.datasets)
        return np.unique(np.concatenate([[], *(np.unique(np.abs(table)) for table in tables)]))

    @cached_property
    def _folders_with_spaces(self) -> list[str]:
        return [name for name in map(str, (self.home.resolve(), Path.home())) if " " in name]

    @cached_property
    def _rare_cells(self) -> Collection[str]:
        cells: set[str] = set()
        for dataset in self.datasets:
            for _, column in dataset.X.select_dtypes(exclude="number").items():
                counts = column.value_counts()
                cells.update(map(str, counts.index[counts < FEWEST_ROWS]))
            cells -= {*dataset.classes, *dataset.schema.columns}
        words = (cell for cell in cells if len(cell) > _SHORTEST and not cell.isdigit())
        return dict.fromkeys(sorted(words, key=len, reverse=True))


def _is_distinctive(text: str) -> bool:
    """Tell text that cannot be an ordinary word of a message or a program."""
    return len(text) >= _DISTINCTIVE or not (text.isalpha() or text.isdigit())


def _is_absolute(text: str) -> bool:
    """Tell a path on this machine, or a traceback's on another, from text such as /api/rows."""
    parts = PureWindowsPath(text).parts
    if not (found := _PATH.fullmatch(text)) or found[1] or len(parts) < 2 or len(parts[1]) > 200:
        return False
    return text[0] != "/" or text.endswith(".py") or Path("/", parts[1]).is_dir()


def _hides_a_folder(value: Any) -> bool:
    """Tell a path that cannot be veiled: sqlite:////home/ann/shop.db, or /home/ann/${YEAR}.csv."""
    found = _PATH.fullmatch(value) if isinstance(value, str) else None
    return bool(found and (found[1] or "${" in value) and _is_absolute(found[2]))


def _public_part(word: str) -> str:
    """Return a path's file, with its package if it is a library's, and nothing of a secret."""
    if (found := _PATH.fullmatch(word)) and _is_absolute(found[2]):
        path = PureWindowsPath(found[2])
        _, is_installed, inside = path.as_posix().rpartition("-packages/")
        name = path.name if path.suffix.rstrip(".:") else "<folder>"
        return found[1] + (inside if is_installed else name)
    return HIDDEN if secrets_within(word) else word
