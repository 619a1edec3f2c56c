"""The colours, markers and dashes that each model keeps in every figure."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

GREY = "#777777"
FAINT = "#dddddd"
# Okabe and Ito's colours, then Tol's, which colour-blind readers can tell apart.
_COLOURS = [
    *("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000", "#8C8C8C"),
    *("#332288", "#999933", "#882255", "#44AA99", "#661100"),
]
_MARKERS = "osD^vPX<>*h"
_DASHES: list[Any] = ["-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1.2, 1, 1.2)), (0, (2, 2.5))]
_DASHES += [(0, (8, 1.5)), (0, (4, 1, 1, 1, 1, 1))]
_FILLS = {"default": "none", "tuned": "left"}


@dataclass(frozen=True)
class Look:
    """A model's colour, with a marker and dashes that tell it apart in grey."""

    position: int
    regime: str | None = None
    is_grey: bool = False

    @property
    def colour(self) -> str:
        return GREY if self.is_grey else colour(self.position)

    @property
    def dot(self) -> dict[str, Any]:
        """The arguments of `Axes.plot` for markers alone."""
        return {
            "color": self.colour,
            "marker": _MARKERS[self.position % len(_MARKERS)],
            "fillstyle": _FILLS.get(self.regime or "", "full"),
            "linestyle": "",
        }

    @property
    def line(self) -> dict[str, Any]:
        """The arguments of `Axes.plot` for a line alone."""
        shift = {"default": 2, "tuned": 1}.get(self.regime or "", 0)
        return {"color": self.colour, "linestyle": _DASHES[(self.position + shift) % len(_DASHES)]}

    @property
    def dotted_line(self) -> dict[str, Any]:
        return self.dot | self.line


Looks = Mapping[str, Look]


def looks_of(models: Mapping[str, tuple[str, str | None]]) -> Looks:
    """Give a look to each model, from its learner and regime, and to each learner."""
    learners = list(dict.fromkeys(learner for learner, _ in models.values()))
    return {learner: Look(at) for at, learner in enumerate(learners)} | {
        name: Look(learners.index(learner), regime) for name, (learner, regime) in models.items()
    }


def in_grey_but(looks: Looks, models: Collection[str]) -> Looks:
    """Among dozens of models colours repeat, so only the few that matter keep theirs."""
    return {
        name: look if name in models else Look(0, look.regime, is_grey=True)
        for name, look in looks.items()
    }


def colour(position: int) -> str:
    return _COLOURS[position % len(_COLOURS)]
