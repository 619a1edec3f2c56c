"""Features that give the target away."""

from rlr.data.profile import giveaway_warnings as giveaway_warnings
