"""A study's learners run again: in the outer folds to score them, and on all rows to save them."""

import contextlib
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from rlr.config.building import CheckedStudy
from rlr.config.unsuitable_settings import too_many_rows
from rlr.core.choosing.contest import FoldScores, fold_scores
from rlr.core.choosing.ensemble import ensemble_outcome, entrants_of, with_ensembles
from rlr.core.choosing.final import Predictor, Submodel, fit_members, fit_predictor
from rlr.core.choosing.selection import adjustment_for, unbounded_notice
from rlr.core.fitting.batch import refit_rows
from rlr.core.fitting.estimators import import_paths
from rlr.core.fitting.outputs import Member
from rlr.core.learner import Candidate, Learner
from rlr.core.outcome import Choice, Outcome
from rlr.core.prediction import Failure
from rlr.core.study import Study, Task
from rlr.data.dataset import Split
from rlr.data.private import with_rare_categories_hashed, with_rare_categories_unseen
from rlr.execution.cache import Cache
from rlr.execution.fingerprints import versions
from rlr.execution.loaded import source_digest
from rlr.execution.user_code import collect
from rlr.messages.errors import InputError
from rlr.messages.wording import quoted
from rlr.paper.protocol import on_all_rows
from rlr.results.codec import encode, holds_code
from rlr.results.evidence import subject
from rlr.results.library_cells import remove_cells
from rlr.results.manifest import Provenance
from rlr.results.model_file import Card, ModelFile, open_model, probe
from rlr.results.privacy import Secrets, gets_raw_table, holds_rows, made_up_rows
from rlr.results.publishing.secrets import secrets_in_source
from rlr.results.run import Run
from rlr.results.training_summary import summarise
from rlr.results.writing.describe import own_version
from rlr.results.writing.joinable import may_be_read_otherwise
from rlr.workflow.fitting import Options, fitting


@dataclass(frozen=True)
class _Fitted:
    predictor: Predictor
    params: list[Candidate]
    # Each learner's own part of it.
    parts: list[tuple[Task, Predictor]]


class Refitter:
    """Fits the learners of a stored run, as `study` has set them up again, on one dataset.

    A graph cannot match a digest, so an `exportable` model answers rare categories as unseen ones.
    """

    def __init__(
        self,
        run: Run,
        provenance: Provenance,
        study: CheckedStudy,
        dataset: str,
        options: Options,
        exportable: bool,
    ) -> None:
        then, now = run.manifest.datasets[dataset], study.manifest.datasets.get(dataset)
        # An earlier release may have read it otherwise. Such a model's scores are measured again.
        is_alike = now and now.kind == then.kind and may_be_read_otherwise(provenance, then, now)
        if not (is_alike or (now and now.sha256 == then.sha256)):
            raise InputError(
                f'{run.folder}: the data of "{dataset}" have changed since the study, so its '
                "scores no longer describe them. Run the study again."
            )
        self._run, self.study, self._options = run, study, options
        self.dataset = next(data for data in study.datasets if data.name == dataset)
        self._provenance = provenance
        self._cache = _ReadOnlyCache(run.folder / "cache", study.code)
        self._hashed = with_rare_categories_hashed(self.dataset)
        self.forgets_rare_categories = exportable and self._hashed.schema != self.dataset.schema
        if self.forgets_rare_categories:
            self.dataset = self._hashed = with_rare_categories_unseen(self.dataset)
        if exportable and (texts := [f.column for f in self.dataset.schema.of_type("text")]):
            raise InputError(
                f"{run.folder}: no model that reads free text can be exported. Run the study "
                f'again, with {quoted(texts)} in the option "drop".'
            )

    def has_the_same_code(self, name: str) -> bool:
        """Tell whether this release ran the study, with the user's modules as they are today."""
        then = self._provenance.code.get(key := subject("model", name), {})
        return not self._provenance.is_migrated and all(
            then.get(module) == source_digest(self.study.redactor.source(source))
            for module, (_, source) in self.study.code_by_subject[key].modules.items()
        )

    def exports(self, name: str) -> bool:
        return self.study.learners[name][self.dataset.kind].capabilities.exports

    def scores(
        self, learners: Collection[str], members: Collection[str], compares: bool = False
    ) -> list[FoldScores]:
        """Run the outer folds again, with an ensemble of any `members`. The cache spares most fits.

        Where the study `compares` models, each is also fitted in the inner folds.
        """
        # Any ensemble makes every task use its inner folds.
        ensemble = (self.study.ensemble or Learner(None)) if members or compares else None
        study = self._nested(learners, ensemble)
        with fitting(study, "Scoring", self._options, self._cache, list(study.tasks())) as pairs:
            return list(fold_scores(with_ensembles(pairs, lambda task: task.name in members)))

    def is_private(self, name: str) -> bool:
        """Tell whether it holds no rows. One that declares nothing is fitted once, to see."""
        [task] = self._on_all_rows(self._nested([name], None))
        with self.study.code.importable():
            if self._shows_rare_categories([task]):
                return False
            try:
                with _in_this_process(name):
                    return not holds_rows(task, _first_member(task))
            except InputError:  # Another of its settings may fit, and that fit is looked into too.
                return True

    def _shows_rare_categories(self, tasks: list[Task]) -> bool:
        """Their names are hashed, unless a user's own code gets the table and may go by them."""
        has_rare = self._hashed.schema != self.dataset.schema
        return has_rare and any(gets_raw_table(task.learner) for task in tasks)

    def fit(self, column: str, learners: Collection[str], **of_study: Any) -> ModelFile:
        """Tune the model by the study's own procedure on all rows, and fit it.

        `of_study` are the card's fields that come from the study, such as `scores`.
        """
        record = self._run.manifest.models[column]
        study = self._nested(learners, self.study.ensemble if record.is_ensemble else None)
        if not record.is_ensemble:
            study = replace(study, regimes=(record.regime,) if record.regime else ())
        tasks = self._on_all_rows(study)
        with self.study.code.importable():
            for task in tasks:
                if fault := too_many_rows(study, task.learner, task.dataset, [task.split]):
                    raise InputError(f"{column} cannot be fitted on all rows: {fault}")
            data = self.dataset if self._shows_rare_categories(tasks) else self._hashed
            with fitting(study, "Tuning", self._options, self._cache, tasks) as pairs:
                tuned = {replace(task, dataset=data): outcome for task, outcome in pairs}
            with _in_this_process(column):
                if record.is_ensemble:
                    fitted = _fit_ensemble(tuned)
                else:
                    fitted = _fit_one(*tuned.popitem(), record.regime or "tuned")
            if (interval := fitted.predictor.adjustment.interval) and not interval.is_bounded:
                print(f"warning: {unbounded_notice(tasks[0])}", file=sys.stderr)
            for task, part in fitted.parts:
                for member in part.own_members:
                    remove_cells(member, data.X.take(task.train))
            return self._file(column, fitted, of_study, self._shows_rare_categories(tasks))

    def _file(
        self, column: str, fitted: _Fitted, of_study: dict[str, Any], shows_rare_categories: bool
    ) -> ModelFile:
        predictor, parts, redactor = fitted.predictor, fitted.parts, self.study.redactor
        task, folder = parts[0][0], self.study.code.folder
        data, learners = task.dataset, [task.learner for task, _ in parts]
        modules = collect(folder, import_paths(learners)).modules
        in_source = (text for _, source in modules.values() for text in secrets_in_source(source))
        secrets = Secrets({*redactor.secrets, *in_source}, redactor.templates)
        payload, probe_rows = (
            encode(predictor, secrets.hide),
            made_up_rows(data.matrix()[task.train]),
        )
        answers = probe(predictor, data.schema, probe_rows).outputs
        code = (self.study.code_by_subject[subject("model", task.name)] for task, _ in parts)
        libraries = versions({library for each in code for library in each.libraries})
        card = Card(
            name=column,
            dataset=data.name,
            rows=len(task.train),
            columns=data.schema,
            identifiers=list(data.identifiers),
            trained=datetime.now(UTC).isoformat(timespec="seconds"),
            summary=summarise(task, predictor, probe_rows),
            params=redactor.values(fitted.params),
            threshold=predictor.adjustment.threshold,
            holds_rows=shows_rare_categories or any(holds_rows(t, p.own_members) for t, p in parts),
            versions={"rlr": own_version()}
            | {k: v for k, v in libraries.items() if not k.startswith("rlr ")},
            probe_rows=probe_rows.tolist(),
            probe_answers={name: values.tolist() for name, values in answers.items()},
            modules={
                name: (Path(file).name, secrets.hide(source.decode("latin-1")))
                for name, (file, source) in (modules.items() if holds_code(payload) else ())
            },
            variables=sorted(secrets.variables),
            **of_study,
        )
        file = ModelFile.of(card, predictor, payload)
        if secrets.were_found:
            try:
                open_model(file.content, trust=True)
            except InputError:
                raise InputError(
                    f"{column} needs a password or key to predict, which its file must not hold. "
                    'Read it from the environment, or give it in the config as "${NAME}".'
                ) from None
        return file

    def _nested(self, learners: Collection[str], ensemble: Learner | None) -> CheckedStudy:
        """Return the study of these learners alone, in which no test row has any say."""
        study, resampling = self.study, self.study.resampling
        if resampling.tunes_on_test:
            resampling = replace(on_all_rows(resampling), scales_on_all_rows=False)
        return replace(
            study,
            datasets=[self.dataset],
            learners={name: study.learners[name] for name in learners},
            resampling=resampling,
            ensemble=ensemble,
            # In a joined run, the report's leading metric may not be this study's.
            ranked_by={self.dataset.kind: self._run.manifest.datasets[self.dataset.name].rank_by},
            tests_every_candidate=False,
            diagnoses=False,
            sizes=(),
            perturbations=(),
        )

    def _on_all_rows(self, study: Study) -> list[Task]:
        """Return tasks that train on every row that a test fold could, and test on none."""
        data = self.dataset
        rows = data.counted
        if data.test_rows:  # Not the study's own split, which a budget may have cut to a sample.
            rows = study.resampling.outer_splits(data)[0].training_rows(len(data.y))
        split = Split(0, 0, rows, np.arange(0))
        return [
            Task(study, data, n, kinds[data.kind], split) for n, kinds in study.learners.items()
        ]


class _ReadOnlyCache(Cache):
    def put(self, *entry: Any, **arrays: Any) -> None:
        pass


@contextlib.contextmanager
def _in_this_process(name: str) -> Iterator[None]:
    """Let a model fit in this process. What it prints stays out of the command's output."""
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except InputError:
        raise
    except Exception as error:
        failure = Failure.of(error)
        raise InputError(
            f"{name} failed on all rows: {failure.error}\n{failure.traceback}".rstrip()
        ) from error


def _first_member(task: Task) -> Iterator[Member]:
    """Fit the search's first candidate, once it is asked for."""
    yield from fit_members(task, refit_rows(task), [(next(task.proposals())[0], 1.0)])


def _choice(task: Task, outcome: Outcome, regime: str) -> Choice:
    choice = outcome.choices.get((regime, task.metrics[task.deciding()].name))
    if choice and not outcome.failure:
        return choice
    unscored = next(iter(outcome.reasons.values()), "every candidate failed")
    cause = outcome.failure.error if outcome.failure else unscored
    raise InputError(f"{task.name} cannot be tuned on all rows: {cause}. Choose another --model.")


def _fit_one(task: Task, outcome: Outcome, regime: str) -> _Fitted:
    choice = _choice(task, outcome, regime)
    predictor = fit_predictor(task, outcome, choice)
    return _Fitted(predictor, [outcome.candidates[at] for at in choice], [(task, predictor)])


def _fit_ensemble(tuned: dict[Task, Outcome]) -> _Fitted:
    """Only the models that get a weight are fitted."""
    for task in (task for task in tuned if tuned[task].failure):
        _choice(task, tuned[task], "tuned")
    entrants = [entrant for pair in tuned.items() for entrant in entrants_of(*pair)]
    first = next(iter(tuned))
    task = first.study.ensemble_task(first)
    choice = _choice(task, outcome := ensemble_outcome(task, entrants), "ensembled")
    chosen = {entrants[at]: weight for at, weight in choice.items()}
    parts = [(e.task, fit_predictor(e.task, tuned[e.task], e.choice)) for e in chosen]
    members = [Submodel(part, w) for (_, part), w in zip(parts, chosen.values(), strict=True)]
    predictor = Predictor(members, adjustment_for(task, outcome, choice), len(task.dataset.classes))
    return _Fitted(predictor, [{"model": e.column, "weight": w} for e, w in chosen.items()], parts)
