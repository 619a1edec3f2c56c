"""How a study's results were made: its spec, the user's code, and the versions that ran."""

import functools
import platform
from dataclasses import replace
from pathlib import Path

from rlr.config.building import CheckedStudy
from rlr.execution import packages
from rlr.execution.cache import Cache
from rlr.execution.fingerprints import CORE_LIBRARIES, digest, own_code
from rlr.execution.loaded import Modules, source_digest
from rlr.execution.user_code import Module, UserCode, notebook_source
from rlr.results import evidence
from rlr.results.evidence import source_name, subject
from rlr.results.manifest import Provenance
from rlr.results.writing.describe import hardware, own_version
from rlr.system.veiled_paths import veiled


@functools.cache
def environment() -> dict[str, str]:
    """Return the versions that are no package's. A number alone does not tell rlr's code."""
    return {"python": platform.python_version(), "rlr": f"{own_version()} (code {own_code('.')})"}


def provenance_of(
    study: CheckedStudy, out: Path, cache: Cache
) -> tuple[Provenance, dict[str, bytes]]:
    """Return a study's record, and its evidence by name. The cache knows what the fits loaded."""
    subjects, home = dict(study.code_by_subject), Path(study.code.folder)
    for learner in study.learners:
        found = subjects[name := subject("model", learner)]
        subjects[name] = replace(
            found, modules={**_unedited(cache.loaded[learner]), **found.modules}
        )
    modules = {k: v for found in (study.code, *subjects.values()) for k, v in found.modules.items()}
    sources = {name: study.redactor.source(module.source) for name, module in modules.items()}
    code = {name: _digests(name, found, sources) for name, found in subjects.items()}
    [begun] = study.manifest.provenance
    for entry in (entry for entry in begun.spec.metrics or () if isinstance(entry, dict)):
        pieces = code.setdefault(subject("metric", entry["name"]), {})
        pieces["its function"] = entry["call"].replace(":", ".")
    libraries = {*study.keys.libraries, *cache.libraries, *packages.loaded_libraries()}
    versions = packages.with_dependencies(["rlr", *packages.versions_of(libraries)])
    provenance = begun.model_copy(
        update={
            "homes": evidence.ways_to(home, out),
            "evidence": evidence.FOLDER,
            "code": {name: digests for name, digests in code.items() if digests},
            "modules": {name: veiled(Path(module.file), home) for name, module in modules.items()},
            "versions": versions | environment(),
            "hardware": hardware(),
        }
    )
    lines = [f"# For Python {platform.python_version()}.", *packages.requirements(versions), ""]
    files = {source_name(name, modules[name].file): text for name, text in sources.items()}
    files[evidence.CONFIG] = evidence.to_yaml(begun.spec)
    files[evidence.REQUIREMENTS] = "\n".join(lines).encode()
    if notebook := notebook_source(subjects.values()):
        files[evidence.NOTEBOOK_SOURCE] = study.redactor.source(notebook)
    return provenance, {f"{evidence.FOLDER}/{name}": content for name, content in files.items()}


def _unedited(loaded: Modules) -> dict[str, Module]:
    """Read the user's modules that only running showed, unless they have changed since."""
    return {
        name: Module(file, source)
        for name, (file, ran) in loaded.items()
        if not name.startswith("rlr.") and all(map(str.isidentifier, name.split(".")))
        if file.endswith(".py") and Path(file).is_file()
        if source_digest(source := Path(file).read_bytes()) == ran
    }


def _digests(name: str, found: UserCode, sources: dict[str, bytes]) -> dict[str, str]:
    """Return what tells two versions of a model, metric or splitter apart."""
    pieces = {module: source_digest(sources[module]) for module in found.modules}
    if found.unimportable:
        pieces["code from a notebook or script"] = digest(found.unimportable)
    if "rlr" in found.libraries:
        pieces[evidence.OUR_MODELS] = own_code("models", "learners")
    common = {*CORE_LIBRARIES, "rlr"} - ({"sklearn"} if name.startswith("the model") else set())
    defining = packages.versions_of(found.libraries - common)
    return pieces | {f"the version of {library}": version for library, version in defining.items()}
