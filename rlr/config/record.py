"""What a run folder will say of a study before anything is fitted, and what it must not say."""

import contextlib
import inspect
import pkgutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from rlr.config.baselines import Baselines
from rlr.config.config import Config
from rlr.config.problems import Place, Problem
from rlr.config.variables import Variables
from rlr.core.metrics import Metric
from rlr.core.spec import Spec
from rlr.core.study import ENSEMBLE, Study
from rlr.execution.fingerprints import globals_of
from rlr.execution.user_code import UserCode, notebook_source
from rlr.messages.notice import Notice
from rlr.paper.printed import read_published
from rlr.results.manifest import Manifest, Provenance
from rlr.results.publishing.redaction import Redactor
from rlr.results.publishing.secrets import is_secret, leaves, secrets_in_source
from rlr.results.writing.describe import describe_datasets, describe_models, hardware, own_version


def filled_in(
    config: Config, spec: Spec, study: Study, metrics: Sequence[Metric], baselines: Baselines
) -> Spec:
    """Spell out the models and metrics in use, and name each model as the report's tables do."""
    learners = [*study.learners, *[ENSEMBLE] * bool(study.ensemble)]
    known = [column for name in learners for column in study.columns(name).values()]
    known += baselines.models

    def column(key: str, name: str) -> str:
        """With regimes, a model's bare name stands for its tuned one, or else its last."""
        if name not in (*known, *study.learners):
            message = f'the study has no "{name}". It has: {", ".join(known)}.'
            raise config.error([Problem((key,), message)])
        return name if name in known else study.columns(name)[study.leading_regime(name)]

    values = spec.to_values()
    values["models"] = {name: values["models"][name] for name in study.learners}
    values.setdefault("metrics", [metric.name for metric in metrics if metric.name != "auc_scores"])
    for key in values.keys() & {"contenders", "show"}:
        values[key] = [column(key, name) for name in values[key]]
    for key in values.keys() & {"anchor", "control"}:
        values[key] = column(key, values[key])
    return Spec.model_validate(values)


def redactor_of(
    config: Config, spec: Spec, study: Study, variables: Variables, code: Collection[UserCode]
) -> Redactor:
    """Gather the secrets in variables, the user's files, a notebook's globals and the spec."""
    sources = {module.source for each in code for module in each.modules.values()}
    secrets = variables.secrets.union(*map(secrets_in_source, {*sources, notebook_source(code)}))
    for function in (value for each in code for value in each.unimportable):
        used = leaves(globals_of(function)) if inspect.isfunction(function) else ()
        secrets |= {value for at, value in used if isinstance(value, str) and is_secret(at, value)}
    names: dict[Place, str] = {}
    for at, entry in enumerate(spec.datasets):
        with contextlib.suppress(TypeError, ValueError):  # It is no function, or has no signature.
            call = pkgutil.resolve_name(entry.call) if isinstance(entry.call, str) else entry.call
            arguments = enumerate(inspect.signature(call).parameters)
            names |= {("datasets", at, "args", position): name for position, name in arguments}
    redactor = Redactor(config.folder.resolve(), variables.templates, secrets, study.datasets)
    is_from_python = not (config.source or config.is_stored)
    return replace(redactor.knowing(spec, names), is_from_python=is_from_python)


def manifest_of(
    config: Config,
    spec: Spec,
    redactor: Redactor,
    study: Study,
    metrics: Sequence[Metric],
    notices: Mapping[str, Sequence[Notice]],
    versions: Mapping[str, str],
    baselines: Baselines,
) -> Manifest:
    """`metrics` are those to report, and `notices` are of the splits."""
    with config.blaming("baselines"):
        models = baselines.with_published(own := describe_models(study))
    published = []
    if spec.published is not None:
        with config.blaming("published"):
            path = config.folder.resolve() / spec.published
            published = read_published(path, list(study.splits), list(models), study.metrics)
    learners = {
        dataset.name: [name for name, by_kind in study.learners.items() if dataset.kind in by_kind]
        + [ENSEMBLE] * bool(study.ensemble)
        for dataset in study.datasets
    }
    file = config.source.name if config.source and not config.from_flags else ""
    return Manifest(
        name=study.name,
        provenance=[Provenance(spec=redactor.spec(spec), learners=learners, config=file)],
        datasets=describe_datasets(study, spec, notices),
        models=models,
        own=list(own) if baselines.published else [],
        published=published,
        versions={"rlr": own_version(), **versions},
        hardware=hardware(),
        metrics=tuple(metrics),
        tuning_metrics=study.metrics,
    )
