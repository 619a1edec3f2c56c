"""A document as one HTML page that needs no other file."""

import base64
from importlib.resources import files

import jinja2

from rlr.report.document import Document


def to_html(document: Document) -> str:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["kind"] = lambda value: type(value).__name__
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    template = files(__package__).joinpath("page.html.jinja").read_text(encoding="utf-8")
    return environment.from_string(template).render(document=document)
