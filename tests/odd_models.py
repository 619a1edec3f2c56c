"""Classifiers as users write them, good and bad. The tests copy this file beside a config."""

import ctypes
import os
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.naive_bayes import GaussianNB


class Odd(GaussianNB):
    def __init__(self, does="nothing", pause=0.0, log=None, tag=0):
        super().__init__()
        if does == "refuse to exist":
            raise ValueError("no such model")
        self.does, self.pause, self.log, self.tag = does, pause, log, tag

    def fit(self, X, y):
        if self.does == "spawn":
            subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
        if self.log:
            with Path(self.log).open("a") as log:
                print(os.getpid(), file=log)
        time.sleep(self.pause)
        match self.does:
            case "raise":
                raise RuntimeError("no luck")
            case "segfault":
                ctypes.string_at(0)
            case "exit":
                sys.exit(3)
            case "allocate":
                np.empty(2**55, dtype=np.uint8)
            case "be killed":
                os.kill(os.getpid(), signal.SIGKILL)
            case "spawn" | "hold the interpreter":
                ctypes.PyDLL(None).sleep(300)
            case "warn":
                warnings.warn("mind the gap", stacklevel=1)
        super().fit(X, y)
        if self.does == "scribble":
            X[:] = 0
        return self

    def predict_proba(self, X):
        return super().predict_proba(X) * (np.nan if self.does == "give nan" else 1)


class Majority:
    """No base class, no scores."""

    def fit(self, X, y):
        self.label = np.bincount(y).argmax()

    def predict(self, X):
        return [self.label] * len(X)
