"""Where the bundled configs and datasets live."""

from pathlib import Path
from typing import Literal


def bundled(folder: Literal["configs", "datasets"]) -> Path:
    """Return the folder: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    installed = package / "_data" / folder
    return installed if installed.is_dir() else package.parent / folder
