"""The command export."""

import importlib.util
import sys
from argparse import Namespace
from pathlib import Path

from rlr.core.prediction import one_line
from rlr.messages.errors import InputError
from rlr.messages.wording import counted, listed, quote
from rlr.results.model_file import Card, read_model
from rlr.system.files import check_free, start_of, write_atomically

_EXTRA = ("onnx", "onnxmltools", "onnxruntime", "skl2onnx")


def export(arguments: Namespace) -> None:
    if not all(map(importlib.util.find_spec, _EXTRA)):
        raise InputError('`rlr export` needs the extra "onnx": pip install "rlr[onnx]".')
    from rlr.export.answer import model_graph
    from rlr.export.check import TOLERANCE, check_graph
    from rlr.export.graph import NotExportableError

    check_free(out := arguments.out, _is_our_graph, "rlr did not export it")
    file = read_model(arguments.model, arguments.trust)
    try:
        graph = model_graph(file.predictor, file.card.columns)
        rows = check_graph(content := graph.SerializeToString(), file)
    except Exception as error:  # The converters and the runtime refuse in many ways.
        cause = error if isinstance(error, NotExportableError) else one_line(error).rstrip(".")
        message = f"{file.card.name} cannot be exported: {cause}. {_remedy(file.card)}"
        raise InputError(f"{arguments.model}: {message}") from None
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


def _is_our_graph(path: Path) -> bool:
    """The file's second field is its producer."""
    return start_of(path)[2:].startswith(b"\x12\x03rlr")


def _remedy(card: Card) -> str:
    if card.columns.of_type("text"):
        return 'Run the study again, with its text columns in the option "drop".'
    other = card.exportable_choice
    named = f", such as {quote(other)}" if other and other != card.name else ""
    return (
        f"`rlr fit --exportable` saves the study's best model that can be{named}. Or else change "
        'its parameters, or add "linear" to the study.'
    )
