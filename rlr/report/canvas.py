"""What every figure shares: its style, colours, panels and export."""

import contextlib
import io
import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from rlr.report.document import Figure

WIDTH = 7.5
PANELS_PER_FIGURE = 12
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000", "#8C8C8C"]
_STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    # A name such as "$x^$" is text.
    "text.parse_math": False,
    # Publishers refuse Type 3 fonts.
    "pdf.fonttype": 42,
}


@contextlib.contextmanager
def style() -> Iterator[None]:
    """Draw the same way whatever the user's own settings are."""
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def colour(position: int) -> str:
    return _COLOURS[position % len(_COLOURS)]


def dashes(position: int) -> str:
    return ("-", "--", ":", "-.")[position // len(_COLOURS) % 4]


def short(name: str, most: int = 26) -> str:
    name = " ".join(name.split())
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


def pages(items: Sequence[Any], name: str) -> Iterator[tuple[str, Sequence[Any]]]:
    """Yield a figure's name with the items that fit on it."""
    for page, start in enumerate(range(0, len(items), PANELS_PER_FIGURE), 1):
        yield name if page == 1 else f"{name}_{page}", items[start : start + PANELS_PER_FIGURE]


def panels(
    titles: Sequence[str], height: float, columns: int = 3, **shared: bool
) -> tuple[Canvas, list[Axes]]:
    """Return a canvas with one titled panel, `height` inches tall, for each title."""
    columns = 2 if len(titles) == 4 else min(columns, len(titles))
    rows = math.ceil(len(titles) / columns)
    width = WIDTH if columns > 2 else 2.2 + 2.1 * columns
    canvas = Canvas((width, 0.5 + rows * height), layout="constrained")
    axes = list(canvas.subplots(rows, columns, squeeze=False, **shared).flat)  # type: ignore[call-overload]
    for spare in axes[len(titles) :]:
        spare.remove()
    for panel, title in zip(axes, titles, strict=False):
        # A fixed height spares matplotlib from measuring everything under the title.
        panel.set_title(short(title), y=1)
    return canvas, axes[: len(titles)]


def export(canvas: Canvas, name: str, caption: str) -> Figure:
    png, pdf = io.BytesIO(), io.BytesIO()
    canvas.set_dpi(150)
    if engine := canvas.get_layout_engine():
        # Laid out once, for both formats.
        engine.execute(canvas)
        canvas.set_layout_engine(None)
    canvas.savefig(png, format="png", metadata={"Software": None})
    canvas.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Figure(name, caption, png.getvalue(), pdf.getvalue(), canvas.get_figwidth())
