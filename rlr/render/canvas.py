"""What every figure shares: its style, its panels and its export.

Margins are set in inches, not by a layout engine, which would cost more than the drawing.
"""

import contextlib
import io
import math
import warnings
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import matplotlib as mpl
import matplotlib.backends.backend_pdf  # Now, while a command imports without collecting garbage.
import matplotlib.figure
import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import offset_copy
from numpy.typing import ArrayLike

WIDTH = 7.0
# Of the PNG, which is for screens. The PDF is for print.
_DPI = 150
# Times the median size. Normal errors reach about 5.
_SKEWED = 15
# No date or version is stored, so that a figure is the same on every run. Run-length coding packs
# flat colours about as well as the default, and sooner.
_SAVING: Any = {
    "png": {"metadata": {"Software": None}, "pil_kwargs": {"compress_type": zlib.Z_RLE}},
    "pdf": {"metadata": {"CreationDate": None}},
}
_STYLE: Any = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.titlepad": 4,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "lines.markersize": 4.5,
    "lines.linewidth": 1.1,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "xtick.major.pad": 2.5,
    "ytick.major.pad": 2.5,
    # A name such as "$x^$" is text.
    "text.parse_math": False,
    # Fitting letters to the pixels is slow, and hardly shows at this resolution.
    "text.hinting": "none",
    # Publishers refuse Type 3 fonts.
    "pdf.fonttype": 42,
}


class Canvas(matplotlib.figure.Figure):
    """A figure that a notebook displays, whether or not pyplot has been imported."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        with style():
            return _saved(self, "png"), {"width": int(100 * self.get_figwidth())}


@dataclass(frozen=True)
class Image:
    png: bytes = field(repr=False)
    pdf: bytes = field(repr=False)
    # In inches.
    width: float
    height: float


@contextlib.contextmanager
def style() -> Iterator[None]:
    """Draw the same way whatever the user's own settings are."""
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def export(canvas: Canvas) -> Image:
    return Image(_saved(canvas, "png"), _saved(canvas, "pdf"), *canvas.get_size_inches())


def _saved(canvas: Canvas, kind: str) -> bytes:
    content = io.BytesIO()
    canvas.savefig(content, format=kind, dpi=_DPI, **_SAVING[kind])
    return content.getvalue()


def short(name: str, most: int = 30) -> str:
    name = " ".join(name.split())
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


def inches(texts: Sequence[str]) -> float:
    """Return the width of the widest of these texts."""
    measure = text_to_path.get_text_width_height_descent
    return (
        max((measure(text, FontProperties(), False)[0] for text in texts if text), default=0) / 72
    )


def panels(
    titles: Sequence[str],
    height: float,
    xlabel: str = "",
    ylabel: str = "",
    *,
    columns: int = 3,
    width: float | None = None,
    left: float = 0.4,
    between: float = 0.5,
    below: float = 0.22,
    legend: Mapping[str, Mapping[str, Any]] | None = None,
) -> tuple[Canvas, list[Axes]]:
    """Return a canvas with a panel, `height` inches tall, for each title.

    `left`, `between` and `below` leave room for tick labels.
    `legend` gives each label's arguments of `Axes.plot`.
    """
    columns = 2 if len(titles) == 4 and columns == 3 else min(columns, len(titles))
    rows = math.ceil(len(titles) / columns)
    width = width or (WIDTH if columns > 2 else 2.4 + 2.1 * columns)
    labels = [short(label) for label in legend or ()]
    key_columns = max(1, int((width - 0.2) / (inches(labels) + 0.6)))
    key = 0.19 * math.ceil(len(labels) / key_columns) + 0.08 * bool(labels)
    left, above = left + 0.22 * bool(ylabel), 0.25 if any(titles) else 0.08
    bottom, right = 0.24 if xlabel else 0.04, 0.18
    total = key + rows * (above + height + below) + bottom
    across = (width - left - right - between * (columns - 1)) / columns
    canvas, axes = Canvas((width, total)), []
    for at, title in enumerate(titles):
        x = left + at % columns * (across + between)
        y = total - key - (at // columns + 1) * (above + height + below) + below
        panel = canvas.add_axes((x / width, y / total, across / width, height / total))
        # Fixed places spare matplotlib from measuring every tick label to find them.
        panel.set_title(short(title, int(15 * across) + 4), y=1)
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_label_coords(0, 0)
            axis.set_major_locator(MaxNLocator(3 if columns > 2 else 5, steps=[1, 2, 2.5, 5, 10]))
            axis.set_major_formatter(FuncFormatter(brief))
        axes.append(panel)
    middle = (left + width - right) / 2 / width
    canvas.text(middle, 0.07 / total, short(xlabel, 90), ha="center", size=10)
    centre = (bottom + below + total - key - above) / 2 / total
    canvas.text(0.05 / width, centre, short(ylabel, 45), va="center", rotation=90, size=10)
    if legend:
        handles = [Line2D([], [], **look) for look in legend.values()]
        canvas.legend(
            handles,
            labels,
            loc="upper center",
            ncols=key_columns,
            columnspacing=1.2,
            handlelength=2.4,
        )
    return canvas, axes


def label_axes(panel: Axes, x: str, y: str, room: float = 0.36) -> None:
    """Name a panel's own axes. `room` is the inches that the y axis's numbers take."""
    for axis, text, place, shift in (
        (panel.xaxis, x, (0.5, 0), (0, -0.22)),
        (panel.yaxis, y, (0, 0.5), (-room, 0)),
    ):
        axis.set_label_text(short(text, 34))
        moved = offset_copy(panel.transAxes, cast(Canvas, panel.figure), shift[0], shift[1])
        axis.set_label_coords(place[0], place[1], moved)


def logarithmic(panel: Axes, low: float, high: float) -> None:
    """Give the x axis a logarithmic scale over this range, with plain numbers on it."""
    panel.set(xscale="log", xlim=(low, high))
    subs = (1,) if high / low > 100 else (1, 3) if high / low > 30 else (1, 2, 5)
    locator = LogLocator(subs=subs, numticks=7) if high / low > 5 else MaxNLocator(3)
    panel.xaxis.set_major_locator(locator)
    panel.xaxis.set_minor_locator(NullLocator())
    panel.xaxis.set_major_formatter(FuncFormatter(brief))


def tame_skew(panel: Axes, name: str, values: ArrayLike) -> None:
    """If a few values dwarf the rest, make axis x or y logarithmic beyond the usual ones."""
    sizes = np.abs(np.asarray(values, dtype=float))
    if not sizes.any() or sizes.max() < _SKEWED * np.median(sizes[sizes > 0]):
        return
    linear = 10 ** math.floor(math.log10(np.quantile(sizes[sizes > 0], 0.25)))
    getattr(panel, f"set_{name}scale")("symlog", linthresh=linear, linscale=0.7)
    axis = getattr(panel, f"{name}axis")
    axis.set_major_formatter(FuncFormatter(brief))
    axis.get_major_locator().set_params(numticks=6)
    axis.set_minor_locator(NullLocator())


def brief(value: float, _: int | None = None) -> str:
    """Return a tick's label, such as 20k."""
    for size, suffix in ((1e12, ""), (1e9, "G"), (1e6, "M"), (1e4, "k")):
        if abs(value) >= size:
            scale = {"": 1, "k": 1e3}.get(suffix, size)
            return f"{value / scale:g}{suffix}".replace("-", "−")
    return f"{value:zg}".replace("-", "−")
