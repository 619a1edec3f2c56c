"""What a run folder keeps of how it was made: its config, the user's source, and versions."""

import itertools
import json
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

import yaml
from pydantic import BaseModel, ConfigDict, Field

from rlr.messages.errors import InputError
from rlr.messages.wording import listed
from rlr.results.manifest import Manifest
from rlr.results.run import Run
from rlr.system.files import relative, slug

FOLDER = "evidence"
RECORD, CONFIG, REQUIREMENTS = "record.json", "config.yaml", "requirements.txt"
NOTEBOOK_SOURCE, OBJECTS = "notebook.py", "objects.pickle"
METRICS, SPLITTER = "the metrics", "the splitter"
# A file is named after it, so it must not hold a path.
_ModuleName = Annotated[str, Field(pattern=r"^\w+(\.\w+)*$")]


class Evidence(BaseModel):
    """The layout of record.json. A joined run has one for each part."""

    model_config = ConfigDict(frozen=True)

    # By dataset: the learners whose results it accounts for.
    learners: dict[str, list[str]]
    # The folder that the config's paths start from, relative to the run folder.
    home: str
    # By `subject`, then by module or other piece of its code: a digest or a version.
    code: dict[str, dict[str, str]]
    # The subjects that were given as Python objects, and so are in `OBJECTS`.
    objects: list[str]
    # By module: its file, relative to `home`.
    modules: dict[_ModuleName, str]
    # By file of this evidence that holds source: the digest of the code that ran.
    sources: dict[str, str]
    versions: dict[str, str]
    hardware: str
    # Where it lies in the run folder.
    folder: str = Field(FOLDER, exclude=True)

    def to_json(self) -> bytes:
        return (json.dumps(self.model_dump(), indent=1, ensure_ascii=False) + "\n").encode()

    def covers(self, dataset: str, learner: str) -> bool:
        return learner in self.learners.get(dataset, ())

    def code_changes(self, other: "Evidence") -> dict[str, str]:
        """Return, for each subject that both have in different versions, what differs."""
        changes = {}
        for name, mine in self.code.items():
            theirs = other.code.get(name, {})
            if differing := [key for key in mine if theirs.get(key, mine[key]) != mine[key]]:
                files = {key: Path(file).as_posix() for key, file in self.modules.items()}
                places = (
                    "rlr's code" if k.startswith("rlr.") else files.get(k, k) for k in differing
                )
                changes[name] = listed(dict.fromkeys(places), most=4)
        return changes


def version_changes(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """Return "numpy 1.26 → 2.0" for each name that both have, the likeliest to matter first."""
    names = [name for name in before if after.get(name, before[name]) != before[name]]
    names.sort(key=lambda name: not name.startswith(("python", "rlr", "numpy", "sci", "pandas")))
    return [f"{name} {before[name]} → {after[name]}" for name in names]


def subject(kind: str, name: str) -> str:
    """Name a model, metric or dataset, as a key of `code` and in messages."""
    return f'the {kind} "{name}"'


def source_name(module: str, file: str) -> str:
    """Return where a module's source is stored. That never depends on where it was found."""
    parts = [*module.split("."), *["__init__"] * (Path(file).stem == "__init__")]
    return f"source/{'/'.join(parts)}.py"


def config_of(manifest: Manifest) -> dict[str, Any]:
    """Return a run's config with its defaults spelt out, as JSON would give it back."""
    values: dict[str, Any] = manifest.config | manifest.recipe
    values["metrics"] = values.get("metrics") or manifest.config["metrics"]
    values["datasets"] = list(map(_without_blanks, values["datasets"]))
    values.pop("own", None)
    return json.loads(json.dumps(_without_blanks(values)))


def _without_blanks(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value != []}


def to_yaml(values: Any) -> bytes:
    text = yaml.safe_dump(values, allow_unicode=True, sort_keys=False, default_flow_style=None)
    return text.encode()


def evidence_of(run: Run) -> list[Evidence]:
    """Return each part's evidence. A folder of an older release has none."""
    found = []
    for name in map(PurePosixPath, run.manifest.files):
        if name.parts[:1] == (FOLDER,) and name.name == RECORD:
            path = run.checked(str(name))
            try:
                evidence = Evidence.model_validate_json(path.read_bytes())
            except ValueError:
                raise InputError(f"{path}: damaged. Run the study again.") from None
            found.append(evidence.model_copy(update={"folder": str(name.parent)}))
    return found


def carried_over(
    owners: Mapping[tuple[str, str | None], Run], out: Path, lead: Manifest | None
) -> dict[str, bytes]:
    """Return the evidence of the runs that supply a dataset and learner, each in its own folder."""
    files, numbers = {}, itertools.count(1)
    for run in dict.fromkeys(owners.values()):
        for evidence in evidence_of(run):
            learners = {
                dataset: kept
                for dataset, names in evidence.learners.items()
                if (kept := [name for name in names if owners.get((dataset, name)) is run])
            }
            if not learners:
                continue
            is_lead = run.manifest is lead
            folder = FOLDER if is_lead else f"{FOLDER}/{next(numbers)}_{slug(run.manifest.name)}"
            sources = (source_name(*pair) for pair in evidence.modules.items())
            for name in (CONFIG, REQUIREMENTS, NOTEBOOK_SOURCE, OBJECTS, *sources):
                if (stored := f"{evidence.folder}/{name}") in run.manifest.files:
                    files[f"{folder}/{name}"] = run.checked(stored).read_bytes()
            moved = {"learners": learners, "home": relative(run.folder / evidence.home, out)}
            files[f"{folder}/{RECORD}"] = evidence.model_copy(update=moved).to_json()
    return files
