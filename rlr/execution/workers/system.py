"""What differs between POSIX systems and Windows: keeping a worker's processes under control."""

import os
import signal
import subprocess
import sys
from multiprocessing.connection import Connection
from typing import Any

# A guard kills a worker and its children once its stdin closes, as it does even if the parent is
# killed. A thread in the worker would not do, since compiled code can hold the interpreter's lock.
_POSIX_GUARD = """
import os, sys
sys.stdin.read()
try: os.killpg(int(sys.argv[1]), 9)
except OSError: pass
"""
_WINDOWS_GUARD = """
import subprocess, sys
sys.stdin.read()
subprocess.run(["taskkill", "/F", "/T", "/PID", sys.argv[1]], capture_output=True)
"""


def detach(parent: Connection) -> None:
    """In a worker: leave Ctrl-C to the parent, start a process group, and wait for a guard."""
    if sys.platform == "win32":
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    else:
        os.setsid()
    try:
        parent.send(os.getpid())
        parent.recv()
    except (EOFError, OSError):  # The parent died first, so nothing else would end this process.
        os._exit(1)
    parent.close()


def start_guard(worker: int) -> "subprocess.Popen[bytes]":
    apart: dict[str, Any]
    if sys.platform == "win32":
        guard, apart = _WINDOWS_GUARD, {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    else:
        guard, apart = _POSIX_GUARD, {"start_new_session": True}
    command = [sys.executable, "-I", "-S", "-c", guard, str(worker)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, **apart)
