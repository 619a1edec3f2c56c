"""`${NAME}` in a config: text from the environment, which no run folder stores."""

import os
import re
from collections.abc import Mapping
from typing import Any

from rlr.config.problems import Problem
from rlr.results.publishing.redaction import free_part, is_path, variable_for
from rlr.results.publishing.secrets import Place, with_leaves

# With a second dollar sign before it, it stands for itself.
_VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)\}")


class Variables:
    """Expands the variables in paths, arguments and parameters, and remembers what it did."""

    def __init__(self) -> None:
        # By a value as it is used: as it was typed.
        self.templates: dict[str, str] = {}
        self.secrets: set[str] = set()
        self.unset: list[Problem] = []

    def expanded(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return with_leaves(dict(values), self._expand)

    def _expand(self, place: Place, typed: Any) -> Any:
        def value_of(found: re.Match[str]) -> str:
            if found[1]:
                return found[0][1:]
            if (value := os.environ.get(found[2])) is None:
                message = f"the environment variable {found[2]} is not set. Set it."
                if found[2] == variable_for(place):
                    message += " It stands for what was typed here, which may be private."
                self.unset.append(Problem(place, message))
                return found[0]
            self.secrets.add(value)
            return value

        if not (isinstance(typed, str) and (free_part(place) or is_path(place))):
            return typed
        if (text := _VARIABLE.sub(value_of, typed)) != typed:
            self.templates[text] = typed
        return text
