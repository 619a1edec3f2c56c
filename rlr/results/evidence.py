"""The files that a run folder keeps of how it was made, and the way back to where that was."""

import contextlib
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePath
from types import MappingProxyType

import yaml

from rlr.core.spec import Spec
from rlr.execution.loaded import source_digest
from rlr.messages.errors import InputError
from rlr.messages.wording import listed
from rlr.results.additions import differ_only_by_additions
from rlr.results.manifest import FROM_HOME, Provenance
from rlr.results.run import Run
from rlr.system.veiled_paths import unveiled, veiled

FOLDER = "evidence"
CONFIG, REQUIREMENTS, NOTEBOOK_SOURCE = "config.yaml", "requirements.txt", "notebook.py"
# Keys of `Provenance.code`, beside those of `subject`, and the piece that stands for rlr's models.
SPLITTER, OUR_MODELS = "the splitter", "rlr's code"


def subject(kind: str, name: str) -> str:
    """Name a model, metric or dataset, as a key of `Provenance.code` and in messages."""
    return f'the {kind} "{name}"'


def source_name(module: str, file: str) -> str:
    """Return where a module's source is stored. That never depends on where it was found."""
    parts = [*module.split("."), *["__init__"] * (PurePath(file).stem == "__init__")]
    return f"source/{'/'.join(parts)}.py"


def read_evidence(run: Run, provenance: Provenance, name: str) -> bytes | None:
    name = f"{provenance.evidence}/{name}"
    return run.checked(name).read_bytes() if name in run.manifest.files else None


def to_yaml(spec: Spec) -> bytes:
    values = spec.to_values()
    text = yaml.safe_dump(values, allow_unicode=True, sort_keys=False, default_flow_style=None)
    return text.encode()


def ways_to(home: Path, folder: Path) -> list[str]:
    """The first way holds if a project is moved as a whole, the second if its run folder is."""
    return [veiled(home, start, is_folder=True) for start in (folder, None)]


def home_of(run: Run, provenance: Provenance) -> Path:
    """Return the folder that has most of a study's files: where they were, or the current one."""
    files = [path for entry in provenance.spec.datasets for path in (entry.path, entry.test)]
    files += [provenance.config, *provenance.modules.values()]
    paths = [file.removeprefix(FROM_HOME) for file in files if file and isinstance(file, str)]
    homes = [*(unveiled(way, run.folder) for way in provenance.homes), Path.cwd()]
    return max(
        filter(Path.is_dir, homes), key=lambda home: sum(unveiled(p, home).exists() for p in paths)
    )


def sources_in(runs: Iterable[Run]) -> dict[str, bytes]:
    """Return the stored modules of these runs by their digests, less any that were edited."""
    sources = {}
    for run in runs:
        for name in (name for name in run.manifest.files if name.endswith(".py")):
            with contextlib.suppress(InputError):
                source = run.checked(name).read_bytes()
                sources[source_digest(source)] = source
    return sources


def code_changes(
    before: Provenance, after: Provenance, sources: Mapping[str, bytes] = MappingProxyType({})
) -> dict[str, str]:
    """Return, for each subject that both have in different versions, what differs.

    A file whose two versions are among the `sources` is passed over if it only gained definitions.
    """

    def is_same(a: str, b: str) -> bool:
        are_known = a in sources and b in sources
        return a == b or (are_known and differ_only_by_additions(sources[a], sources[b]))

    files = {k: source_name(k, file).removeprefix("source/") for k, file in before.modules.items()}
    changes = {}
    for name, mine in before.code.items():
        theirs = after.code.get(name, {})
        if differing := [k for k in mine if k in theirs and not is_same(mine[k], theirs[k])]:
            changes[name] = listed((files.get(key, key) for key in differing), most=4)
    return changes


def version_changes(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """Return "numpy 1.26 → 2.0" for each name that both have, the likeliest to matter first."""
    names = [name for name in before if after.get(name, before[name]) != before[name]]
    names.sort(key=lambda name: not name.startswith(("python", "rlr", "numpy", "sci", "pandas")))
    return [f"{name} {before[name]} → {after[name]}" for name in names]
