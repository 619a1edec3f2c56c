"""The command compare."""

from argparse import Namespace

from rlr.cli.report import announce
from rlr.core.metrics import Metric
from rlr.data.scores import read_scores
from rlr.messages.errors import InputError, did_you_mean
from rlr.render.files import to_files
from rlr.results.csv import unguard
from rlr.results.folder import claim, default_folder
from rlr.stats import comparison
from rlr.stats.leaderboard import leaderboard
from rlr.stats.units import errors_of, perfect_score
from rlr.topics.report import comparison_report


def compare(arguments: Namespace) -> None:
    path, control, rope = arguments.scores, arguments.control, arguments.rope
    scores, notes = read_scores(path, arguments.decimal)
    scores = scores.rename(index=unguard, columns=unguard)
    if control is not None and control not in scores.columns:
        hint = did_you_mean(control, scores.columns) or f" It has: {', '.join(scores.columns)}."
        raise InputError(f'{path}: --control: no column is named "{control}".{hint}')
    in_percent = 1 < scores.max(axis=None) <= 100 and not arguments.lower_is_better
    if rope is None:
        rope = 1 if in_percent else 0.01
    metric = Metric("score", "score", "score", lower_is_better=arguments.lower_is_better)
    rules = comparison.Rules(arguments.alpha, rope, control, seed=0)
    out = arguments.out or default_folder(path)
    with claim(out, "compare", path) as folder:
        errors = errors_of(scores, 100 if in_percent else perfect_score(scores, metric))
        board = leaderboard(comparison.compare(scores, metric, rules), errors)
        folder.replace_report(to_files(comparison_report(path.stem, board, list(map(str, notes)))))
    announce(out)
