"""The command export."""

import importlib.util
import sys
from argparse import Namespace
from pathlib import Path

from rlr.core.prediction import one_line
from rlr.data.columns.categories import is_digest
from rlr.messages.errors import InputError
from rlr.messages.wording import counted, listed, quote
from rlr.results.model_file import ModelFile, read_model
from rlr.system.files import has_content, write_atomically

_EXTRA = ("onnx", "onnxmltools", "onnxruntime", "skl2onnx")


def export(arguments: Namespace) -> None:
    if not all(map(importlib.util.find_spec, _EXTRA)):
        raise InputError('`rlr export` needs the extra "onnx": pip install "rlr[onnx]".')
    from rlr.export.answer import model_graph
    from rlr.export.check import TOLERANCE, check_graph
    from rlr.export.graph import NotExportableError

    _check_replaceable(out := arguments.out)
    file = read_model(arguments.model, arguments.trust)
    try:
        graph = model_graph(file.predictor, file.card.columns)
        rows = check_graph(content := graph.SerializeToString(), file)
    except Exception as error:  # The converters and the runtime refuse in many ways.
        cause = error if isinstance(error, NotExportableError) else one_line(error).rstrip(".")
        raise InputError(
            f"{arguments.model}: {file.card.name} cannot be exported: {cause}. {_remedy(file)}"
        ) from None
    write_atomically(out, content)
    if file.card.holds_rows:
        note = f"{file.card.name} holds training rows. Share its graph only as you would the data."
        print(f"note: {note}", file=sys.stderr)
    print(
        f"Wrote {out}. In onnxruntime it matched {file.card.name} on {counted(rows, 'made-up row')}"
        f", to {TOLERANCE:.2%} of their spread."
    )
    print("Inputs, each of shape (rows, 1):")
    for form in dict.fromkeys(each.doc_string for each in graph.graph.input):
        names = [each.name for each in graph.graph.input if each.doc_string == form]
        print(f"  {form}: {listed(names, 20)}")
    print(f"Outputs: {listed([each.name for each in graph.graph.output], 20)}.")


def _check_replaceable(path: Path) -> None:
    """A graph replaces only one whose producer, the second field of the file, is rlr."""
    start = b""
    if has_content(path):
        with path.open("rb") as file:
            start = file.read(7)
    if path.is_dir() or (start and (start[0], start[2:]) != (8, b"\x12\x03rlr")):
        raise InputError(
            f"{path}: this exists, and rlr did not export it. Give --out another name."
        )


def _remedy(file: ModelFile) -> str:
    card = file.card
    if card.columns.of_type("text"):
        return 'Run the study again, with its text columns in the option "drop".'
    if card.exportable_choice is None:
        return "Run `rlr fit` with --exportable, which saves the study's best model that can be."
    if not card.exportable_choice:
        return 'No other model of its study can be. Add one that can, such as "linear".'
    names = (name for feature in card.columns.features for name in feature.categories or ())
    if card.exportable_choice == card.name and not any(map(is_digest, names)):
        return "Change its parameters, or save another model."
    return (
        f"The study's best single model that can be is {quote(card.exportable_choice)}. Run "
        "`rlr fit` with --exportable, which also tries an ensemble."
    )
