"""The command compare."""

from argparse import Namespace

from rlr._errors import InputError, did_you_mean
from rlr.analysis import _comparison
from rlr.cli._studies import announce
from rlr.config._metrics import Metric
from rlr.data._scores import read_scores
from rlr.report._render import render_comparison
from rlr.results._csv import unguard
from rlr.results._folder import claim, default_folder


def compare(arguments: Namespace) -> None:
    path, control, rope = arguments.scores, arguments.control, arguments.rope
    scores, notes = read_scores(path, arguments.decimal)
    scores = scores.rename(index=unguard, columns=unguard)
    if control is not None and control not in scores.columns:
        hint = did_you_mean(control, scores.columns) or f" It has: {', '.join(scores.columns)}."
        raise InputError(f'{path}: --control: no column is named "{control}".{hint}')
    if rope is None:
        in_percent = 1 < scores.max(axis=None) <= 100 and not arguments.lower_is_better
        rope = 1 if in_percent else 0.01
    metric = Metric("score", "score", "score", is_loss=arguments.lower_is_better)
    rules = _comparison.Rules(arguments.alpha, rope, control, seed=0)
    out = arguments.out or default_folder(path)
    with claim(out, "compare") as folder:
        report = render_comparison(path.stem, _comparison.compare(scores, metric, rules), notes)
        folder.replace_report(report.files)
    announce(report.summary, out)
