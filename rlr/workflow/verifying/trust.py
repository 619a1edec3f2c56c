"""The code that a folder names: run as the folder has it, and only if it is trusted."""

import re
from dataclasses import replace
from pathlib import Path

from rlr.config.config import Config
from rlr.config.entries import other_code, unchecked_learners
from rlr.core.fitting.estimators import import_paths
from rlr.core.spec import ModelSpec, Spec
from rlr.execution.user_code import Module, UserCode, collect
from rlr.learners.aliases import ALIASES
from rlr.messages.errors import InputError
from rlr.messages.wording import listed
from rlr.results.evidence import home_of, read_evidence, source_name
from rlr.results.manifest import Provenance
from rlr.results.migrate import PICKLED_OBJECTS
from rlr.results.publishing.redaction import HIDDEN, Redactor
from rlr.results.run import Run
from rlr.system.veiled_paths import unveiled


def stored_code(run: Run, provenance: Provenance, trust: bool) -> UserCode:
    """Return the user's modules as the folder has them, or none without trust."""
    home, modules = home_of(run, provenance), dict[str, Module]()
    if trust and not provenance.evidence:
        return collect(home, _named_in(provenance.spec))
    for name, file in provenance.modules.items() if trust else ():
        if (source := read_evidence(run, provenance, source_name(name, file))) is not None:
            # Under its first path, since it may open files that lie beside that.
            path = unveiled(file, home)
            modules[name] = Module(str(path), _with_its_secrets(source, path))
        while name := name.rpartition(".")[0]:
            modules.setdefault(name, Module(str(home / name / "__init__.py"), b""))
    return UserCode(str(home), modules)


def vetted(config: Config, run: Run, provenance: Provenance, code: UserCode, trust: bool) -> Config:
    if f"{provenance.evidence}/{PICKLED_OBJECTS}" in run.manifest.files:
        raise InputError("An earlier release pickled its objects, which are no longer loaded.")
    if not trust and (named := _named_in(Spec.model_validate(config.values))):
        raise InputError(
            f"That would run code that the folder names: {listed(named, most=4)}. If you trust "
            "whoever made it, add --trust."
        )
    return replace(config, code=code)


def _named_in(spec: Spec) -> list[str]:
    """Return a spec's import paths, less those that its aliases stand for."""
    built_in = {*import_paths([unchecked_learners(ModelSpec(model=name)) for name in ALIASES])}
    models = import_paths(list(map(unchecked_learners, (spec.models or {}).values())))
    others = import_paths([value for _, value in other_code(spec)])
    return list(dict.fromkeys([*(path for path in models if path not in built_in), *others]))


def _with_its_secrets(stored: bytes, original: Path) -> bytes:
    """Where the original differs only in what was hidden, such as a password, run the original."""
    source = original.read_bytes() if original.is_file() else stored
    pattern = re.escape(stored).replace(HIDDEN.encode(), b".*?")
    return source if re.fullmatch(pattern, Redactor().source(source)) else stored
