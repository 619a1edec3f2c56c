"""A document as one HTML page that needs no other file."""

import base64
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

import jinja2

from rlr.render.canvas import Image
from rlr.render.document import Document


def to_html(document: Document, images: Mapping[str, Image]) -> str:
    return _template().render(document=document, images=images)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["kind"] = lambda value: type(value).__name__
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    source = files("rlr.render").joinpath("page.html.jinja").read_text(encoding="utf-8")
    return environment.from_string(source)


def to_fragment(document: Document) -> str:
    """Return the first screen without its figure, for a notebook, which has a style of its own."""
    module = _template().make_module({"document": Document(""), "images": {}})
    return str(module.fragment(document))  # type: ignore[attr-defined]
