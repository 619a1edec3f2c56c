"""Write docs/reference.md. Run it after changing a key, a flag, an alias or a metric."""

import argparse
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from rlr.cli.arguments import make_parser
from rlr.core import spec
from rlr.core.learner import Learner
from rlr.core.metrics import METRICS
from rlr.data.spec import DatasetSpec
from rlr.learners.aliases import ALIASES, Alias

PAGE = Path(__file__).resolve().parents[1] / "docs" / "reference.md"
SECTIONS: dict[str, type[BaseModel]] = {
    "A study": spec.Spec,
    "A dataset": DatasetSpec,
    "A model": spec.ModelSpec,
    "cv": spec.CrossValidation,
    "perturb": spec.PerturbSpec,
    "ensemble": spec.EnsembleSpec,
    "A metric of your own": spec.MetricSpec,
}


def reference() -> str:
    parts = [
        "# Reference",
        "`runners/write_reference.py` writes this page from the code.",
        "## Keys",
        "A key's default is in brackets, unless it is off or empty.",
        *_keys(),
        "## Commands",
        *_commands(),
        "## Aliases",
        "[Config](config.md#models) says what each model is. One that is marked *holds rows* keeps "
        "training rows in [its saved file](one-table.md#the-saved-model).",
        _bullets(f"`{name}`: {_abilities(alias)}" for name, alias in ALIASES.items()),
        "## Metrics",
        _table(
            ["metric", "computed from", "better"],
            [
                [f"`{name}`", metric.needs, "lower" if metric.lower_is_better else "higher"]
                for name, metric in METRICS.items()
            ],
        ),
    ]
    return "\n\n".join(parts) + "\n"


def _keys() -> Iterator[str]:
    for title, section in SECTIONS.items():
        # The schema leaves out the keys that only a migration sets.
        schema = section.model_json_schema()["properties"]
        fields = {key: field for key, field in section.model_fields.items() if key in schema}
        yield f"### {title}"
        yield _bullets(
            f"`{key}`{_default(field)}: {field.description or ''}".rstrip(": ")
            for key, field in fields.items()
        )


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return " (required)"
    is_shown = isinstance(field.default, str | int | float) and field.default is not False
    return f" (`{str(field.default).lower()}`)" if is_shown else ""


def _commands() -> Iterator[str]:
    """argparse lists its arguments only in `_actions`."""
    [commands] = [action for action in make_parser()._actions if action.dest == "command"]
    assert isinstance(commands.choices, dict)
    described: set[tuple[str, str | None]] = set()
    for name, parser in commands.choices.items():
        actions = [action for action in parser._actions if action.dest != "help"]
        flags = [action for action in actions if action.option_strings]
        operands = [_operand(action) for action in actions if not action.option_strings]
        yield f"`{' '.join(['rlr', name, *operands])}`: {parser.description}"
        repeated = [flag for flag in flags if (_name(flag), flag.help) in described]
        new = [flag for flag in flags if flag not in repeated]
        # `rlr run` comes first, and takes a dataset's keys as flags.
        keys = [flag for flag in new if name == "run" and flag.dest in DatasetSpec.model_fields]
        lines = [
            f"`{_name(flag)} {_operand(flag)}".rstrip() + f"`: {flag.help}"
            for flag in new
            if flag not in keys
        ]
        if keys:
            lines.append(f"As [a dataset's keys](#a-dataset): {_names(keys)}")
        if repeated:
            lines.append(f"As above: {_names(repeated)}")
        if lines:
            yield _bullets(lines)
        described |= {(_name(flag), flag.help) for flag in flags}


def _name(flag: argparse.Action) -> str:
    return flag.option_strings[0]


def _names(flags: Sequence[argparse.Action]) -> str:
    return ", ".join(f"`{_name(flag)}`" for flag in flags)


def _operand(action: argparse.Action) -> str:
    word = str(action.metavar or action.dest.upper())
    if isinstance(action.nargs, int):
        return " ".join([word] * action.nargs)
    return {"?": f"[{word}]", "+": f"{word}…"}.get(action.nargs or "", word)


def _abilities(alias: Alias) -> str:
    roles = {"classifier": alias.classifier, "regressor": alias.regressor}
    declared = [Learner(path, params=alias.params).capabilities for path in roles.values() if path]
    losses = dict.fromkeys(loss for each in declared for loss in each.losses)
    most_rows = max(each.most_rows or 0 for each in declared)
    traits = {
        " and ".join(role for role, path in roles.items() if path): True,
        "no weights": not all(each.weights for each in declared),
        "stops early": any(each.stops_early for each in declared),
        "`monotone`": any(each.monotone for each in declared),
        f"`loss` {', '.join(losses)}": bool(losses),
        "search space": bool(alias.space),
        f"up to {most_rows:,} rows": bool(most_rows),
        "*holds rows*": any(each.holds_rows for each in declared),
        "no ONNX": not all(each.exports for each in declared),
        "an extra": bool(alias.library),
    }
    return "; ".join(trait for trait, applies in traits.items() if applies)


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    head, *body = (f"| {' | '.join(row)} |" for row in [header, *rows])
    return "\n".join([head, "|---" * len(header) + "|", *body])


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
