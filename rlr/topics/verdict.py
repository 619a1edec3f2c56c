"""What a report opens with: which model to use, how far it beats guessing, and how surely."""

import math
from collections.abc import Sequence

import pandas as pd

from rlr.render.numbers import digits, level, percent
from rlr.stats.bootstrap import RESAMPLES
from rlr.stats.intervals import critical_value
from rlr.stats.ranks import TIE
from rlr.stats.units import perfect_score
from rlr.stats.within import estimator_for
from rlr.topics.shared.findings import Findings
from rlr.topics.shared.sentences import standing, subject_of

# A model that closes less of the gap between guessing and a perfect score is hardly a gain.
_LITTLE = 0.1
_GAP = "of the gap between guessing and a perfect score"


def verdict(findings: Findings, focus: Sequence[str]) -> list[str]:
    """With models in `focus`, say where the best of them stands. Otherwise recommend one."""
    comparison = findings.board.comparison
    place = standing(comparison, focus, findings.board.task)
    if comparison.ranked.empty:
        return [place]
    subject, dataset = subject_of(comparison, focus), comparison.only_dataset
    doubt = _doubt(findings, comparison.ranks.index[0], dataset)
    advice = doubt or f"Use {subject}." * (not focus)
    if not dataset:
        place = place if focus else f"It{place.removeprefix(subject)}"
        return [advice, place, _on_many_datasets(findings, subject)]
    score = _on_one_dataset(findings, subject, dataset)
    return [advice, place, f"{subject}'s {score}"] if focus else [advice, f"Its {score}"]


def _doubt(findings: Findings, best: str, dataset: str | None) -> str:
    """Say so if even the best model adds little or nothing to guessing."""
    closed = _gap_closed(findings, best).dropna()
    if closed.empty:
        return ""
    if closed.median() < _LITTLE:
        how = "much better" if closed.median() > TIE else "better"
    elif dataset and _beats_guessing(findings, best, dataset) is False:
        how = "clearly better"
    else:
        return ""
    if len(findings.board.comparison.ranks) == 1:
        return f"{best} is not {how} than guessing."
    return f"Even the best model, {best}, is not {how} than guessing."


def _gap_closed(findings: Findings, model: str) -> pd.Series:
    """Return, by dataset, the share of guessing's error that a model avoids, or NaN if unknown."""
    shares = {}
    for dataset in findings.board.comparison.ranked.index:
        metric = findings.leading_metric(dataset)
        scores, guess = findings.scores[metric.name], findings.guess(metric.name, dataset)[0]
        perfect = perfect_score(scores, metric)
        gap = math.nan if perfect in (None, guess) else perfect - guess
        shares[dataset] = (scores.at[dataset, model] - guess) / gap
    return pd.Series(shares, dtype=float)


def _beats_guessing(findings: Findings, model: str, dataset: str) -> bool | None:
    """Tell whether a model's interval excludes guessing, or that of its gain in each fold zero.

    The best of k models looks better than it is, so both intervals are at α/k (Bonferroni). Each
    errs on this side in α/2 of studies, so the two do in at most α. None if there is neither.
    """
    metric, run, alpha = findings.leading_metric(dataset), findings.run, findings.rules.alpha
    strict = alpha / len(findings.board.comparison.ranks)
    folds = run.folds[(run.folds["model"] == model) & (run.folds["metric"] == metric.name)]
    keys = ["dataset", "repeat", "fold", "metric"]
    folds = folds[folds["dataset"] == dataset].merge(run.trivial, on=keys, suffixes=("", "_guess"))
    score = findings.scores[metric.name].at[dataset, model]
    # A test table's interval comes from its many rows, and not from folds.
    units = len(folds) if len(folds) > 1 else RESAMPLES
    widening = critical_value(units, strict) / critical_value(units, alpha)
    ends = score + widening * (_interval(findings, model, dataset) - score)
    least = (metric.sign * (ends - findings.guess(metric.name, dataset)[0])).min()
    if len(folds) > 1:
        gains = metric.sign * (folds["value"] - folds["value_guess"]).to_numpy()
        least = max(least, estimator_for(folds, strict, abs(gains).max())(gains).low)
    return None if math.isnan(least) else bool(least > 0)


def _interval(findings: Findings, model: str, dataset: str) -> pd.Series:
    rows = findings.intervals[findings.leading_metric(dataset).name].set_index(["dataset", "model"])
    return rows[["low", "high"]].reindex([(dataset, model)]).iloc[0].astype(float)


def _on_one_dataset(findings: Findings, model: str, dataset: str) -> str:
    """Return what follows "Its"."""
    metric = findings.leading_metric(dataset)
    score = findings.scores[metric.name].at[dataset, model]
    guess, _ = findings.guess(metric.name, dataset)
    show, (low, high) = digits(metric, score), _interval(findings, model, dataset)
    meaning = " (how often it ranks a positive row above a negative one)"
    text = f"{metric.label}{meaning * (metric.formula == 'auc')} is {show.amount(score)}"
    if high > low:
        text += f", give or take {show.difference((high - low) / 2)}"
        text += f" at {level(findings.rules.alpha)} confidence"
    if not math.isnan(guess):
        text += f", where guessing gives {show.amount(guess)}"
    if not (closed := _gap_closed(findings, model)[dataset]) > TIE:
        return f"{text}."
    chance = {
        True: "The gain over guessing is unlikely to be chance.",
        False: "The gain over guessing could be chance.",
        None: "One score cannot show whether the gain over guessing is chance.",
    }[_beats_guessing(findings, model, dataset)]
    return f"{text}. That closes {percent(closed)} {_GAP}. {chance}"


def _on_many_datasets(findings: Findings, model: str) -> str:
    closed = _gap_closed(findings, model)
    if closed.isna().all():
        return ""
    text = f"{model} beats guessing on {(closed > TIE).sum()} of the {len(closed)} datasets"
    typical = f", and typically closes {percent(closed.median())} {_GAP}"
    return text + typical * bool(closed.median() > TIE) + "."
