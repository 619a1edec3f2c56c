"""The commands init and datasets."""

import textwrap
from argparse import Namespace

from rlr.data.sources.catalogue import catalogue
from rlr.messages.errors import InputError
from rlr.system.bundled import bundled

_SCHEMA = "rlr.schema.json"


def init(arguments: Namespace) -> None:
    path = arguments.file
    if path.exists():
        raise InputError(f"{path}: this file exists. Name another: rlr init NAME.yaml")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((bundled("configs") / "starter.yaml").read_bytes())
    schema, written = path.parent / _SCHEMA, f"{path}"
    if not schema.exists() or b'"title": "rlr study"' in schema.read_bytes():
        schema.write_bytes((bundled("configs") / _SCHEMA).read_bytes())
        written += f", and {_SCHEMA} for your editor"
    print(f"Wrote {written}. Edit it, then: rlr run {path}")


def datasets(_: Namespace) -> None:
    for entry in catalogue().values():
        print(f"{entry.name}: {entry.title}")
        facts = f"{entry.rows} rows, {entry.features} features, {entry.classes} classes."
        for line in (f"{facts} Licence: {entry.licence}.", entry.credit, *entry.traps):
            print(textwrap.fill(line, 100, initial_indent="  ", subsequent_indent="    "))
