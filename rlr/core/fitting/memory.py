"""How far a fit raises its process's memory. Only Linux keeps a peak that can be reset."""

import ctypes
import math
import re
from pathlib import Path

_PROCESS = Path("/proc/self")


class PeakMemory:
    """Measures from its creation. It counts what compiled code allocates, but no child process."""

    def __init__(self) -> None:
        try:
            # Memory that earlier fits freed would otherwise be used again, unseen.
            ctypes.CDLL(None).malloc_trim(0)
            (_PROCESS / "clear_refs").write_text("5")
            self._start = _peak_megabytes()
        except (OSError, AttributeError, TypeError):
            self._start = math.nan

    def megabytes(self) -> float:
        """Return the peak so far, above the memory at the start, or NaN where it is not known."""
        return math.nan if math.isnan(self._start) else max(0.0, _peak_megabytes() - self._start)


def _peak_megabytes() -> float:
    [kibibytes] = re.findall(r"VmHWM:\s*(\d+)", (_PROCESS / "status").read_text())
    return int(kibibytes) * 1024 / 1e6
