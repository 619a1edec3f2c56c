"""The commands fit, predict and score."""

import shlex
import sys
import warnings
from argparse import Namespace

from rlr.cli.arguments import data_options
from rlr.messages.errors import InputError
from rlr.messages.wording import counted, listed
from rlr.results.csv import to_csv
from rlr.results.model_file import check_replaceable
from rlr.results.prediction_file import apostrophe_note, is_parquet, write_predictions
from rlr.workflow.model import Model


def fit(arguments: Namespace) -> None:
    # Imported late, so that `predict` does not wait for what only a study needs.
    from rlr.results.run import Run
    from rlr.workflow.fitting import Options
    from rlr.workflow.refit import refit, short

    check_replaceable(arguments.out)
    run = Run(arguments.folder)
    options = Options(arguments.jobs)
    model = refit(run, arguments.model, arguments.dataset, options, arguments.exportable)
    model.save(arguments.out)
    labels = {metric.name: metric.label for metric in run.manifest.tuning_metrics}
    if run.manifest.models[model.name].is_ensemble:
        shares = [f"{member['weight']:.0%} {member['model']}" for member in model.params]
        print(f"Fitted {model.name}: {listed(shares, len(shares))}.")
    else:
        tuned = ", ".join(f"{name}={value}" for name, value in model.params[0].items())
        print(f"Fitted {model.name}{f' with {tuned}' if tuned and len(model.params) == 1 else ''}.")
    if model.threshold is not None:
        print(f"It calls a row positive from {model.threshold:.4g}.")
    if scores := [f"{labels[name]} {short(value)}" for name, value in model.scores.items()]:
        print(f"On held-out rows, the study estimated {listed(scores)}.")
    trust = " --trust" * model.needs_trust
    print(f"Wrote {arguments.out}. Use it with:")
    print(f"  rlr predict {shlex.quote(str(arguments.out))} NEW_FILE --out predictions.csv{trust}")


def predict(arguments: Namespace) -> None:
    out, kept = arguments.out, arguments.copied or ()
    inputs = (arguments.file, arguments.model)
    if out and out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise InputError(f"{out}: this is an input, which would be lost. Give --out another name.")
    model = Model.load(arguments.model, trust=arguments.trust)
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always", UserWarning)
        table = model.predict(
            arguments.file,
            keep=kept,
            explain=arguments.explain,
            check=True,
            **data_options(arguments),
        )
    for message in dict.fromkeys(str(warning.message) for warning in warned):
        print(f"warning: {message}", file=sys.stderr)
    if not is_parquet(out) and (note := apostrophe_note(table)):
        print(f"note: {note}", file=sys.stderr)
    if out is None:
        sys.stdout.write(to_csv(table).decode())
        return
    write_predictions(out, table)
    print(f"Wrote {counted(len(table), 'prediction')} to {out}.")


def score(arguments: Namespace) -> int:
    model = Model.load(arguments.model, trust=arguments.trust)
    checkup = model.score(arguments.file, out=arguments.out, **data_options(arguments))
    print(checkup)
    if arguments.out:
        print(f"\nWrote {arguments.out / 'report.html'}.")
    return 0 if checkup.passed else 1
