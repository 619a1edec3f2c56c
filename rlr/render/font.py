"""The figures' font: the Latin letters of matplotlib's STIX, which suits a paper.

A PDF embeds the letters that it uses. Picking them from all of STIX would take a sixth of the
time that drawing takes, so the Latin ones are picked once, and kept in matplotlib's cache.
"""

import os
from functools import cache
from pathlib import Path

import matplotlib as mpl
from fontTools import subset
from matplotlib.font_manager import FontEntry, findfont, fontManager

_FAMILY = "rlr Latin"
_CHARACTERS = [*range(ord(" "), ord("ž") + 1), *map(ord, "−–—…’")]


@cache
def latin_family() -> str:
    """Make the font known to matplotlib, and return its name."""
    path = Path(mpl.get_cachedir()) / f"rlr-latin-{mpl.__version__}.ttf"
    if not path.exists():
        options = subset.Options(glyph_names=True, layout_features=["kern"], notdef_outline=True)
        options.drop_tables += ["FFTM"]  # Its editor's timestamp, which would be warned of.
        subsetter = subset.Subsetter(options)
        subsetter.populate(unicodes=_CHARACTERS)
        # Another process may be making it too, and must never read half of it.
        partial = path.with_suffix(f".{os.getpid()}")
        with subset.load_font(findfont("STIXGeneral"), options) as font:
            subsetter.subset(font)
            subset.save_font(font, partial, options)
        partial.replace(path)
    fontManager.ttflist.append(FontEntry(str(path), name=_FAMILY, size="scalable"))
    return _FAMILY
