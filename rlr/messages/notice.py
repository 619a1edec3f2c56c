"""What rlr tells a user about a dataset or a fit, short of refusing it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Notice:
    """Reports group notices by their code, so a sentence can be reworded freely."""

    # In snake case, such as "identifiers_left_out". Run folders store it, so it never changes.
    code: str
    sentence: str
    # The column, line or key that it is about, if there is one.
    place: str = ""
    # A note says what rlr did. A warning is for a result that is right but may surprise.
    is_warning: bool = False

    def __str__(self) -> str:
        return self.sentence
