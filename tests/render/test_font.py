from fontTools.ttLib import TTFont
from matplotlib.font_manager import FontProperties, findfont

from rlr.render.font import latin_family


def test_the_figures_font_has_the_latin_letters_of_stix_and_little_else():
    ours, stix = (
        TTFont(findfont(FontProperties(family=family), fallback_to_default=False), lazy=False)
        for family in (latin_family(), "STIXGeneral")
    )
    assert len(ours.getGlyphOrder()) < len(stix.getGlyphOrder()) / 4
    for code in map(ord, "Aq_7%é−…"):
        assert ours["hmtx"][ours.getBestCmap()[code]] == stix["hmtx"][stix.getBestCmap()[code]]
