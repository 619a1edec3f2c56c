"""What differs between POSIX systems and Windows: keeping a worker's processes under control."""

import os
import signal
import subprocess
import sys

# Each kills a worker and its children once its own input closes, which even the parent's being
# killed brings about. A thread in the worker would not do: compiled code can hold the interpreter.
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


def detach() -> int:
    """In a worker: leave Ctrl-C to the parent, lead its own children, and return its process id."""
    if sys.platform == "win32":
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    else:
        os.setsid()
    return os.getpid()


def start_guard(worker: int) -> "subprocess.Popen[bytes]":
    command = [sys.executable, "-I", "-S", "-c"]
    if sys.platform == "win32":
        flags = subprocess.CREATE_NEW_PROCESS_GROUP
        return subprocess.Popen(
            [*command, _WINDOWS_GUARD, str(worker)], stdin=subprocess.PIPE, creationflags=flags
        )
    return subprocess.Popen(
        [*command, _POSIX_GUARD, str(worker)], stdin=subprocess.PIPE, start_new_session=True
    )
