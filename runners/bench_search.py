"""A bagged LightGBM search on one synthetic table, against the same trials in a plain loop."""

import json
import os
import tempfile
from pathlib import Path

import pandas as pd
import yaml
from measuring import begin, python_command, rlr_command, verdict

PLAIN_SCRIPT = """
import json, sys, warnings
import lightgbm, numpy as np
from joblib import Parallel, delayed
from sklearn.datasets import make_classification
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

table, trials = json.load(open(sys.argv[1]))
jobs_at_once, threads = map(int, sys.argv[3:])
X, y = make_classification(**table)

def fit(params, train, valid, test):
    warnings.simplefilter("ignore")
    fixed = dict(n_estimators=5000, learning_rate=0.05, subsample_freq=1, verbose=-1)
    model = lightgbm.LGBMClassifier(**fixed | params, n_jobs=threads, random_state=0)
    stop = lightgbm.early_stopping(50, verbose=False)
    model.fit(X[train], y[train], eval_set=[(X[valid], y[valid])], callbacks=[stop])
    score = roc_auc_score(y[valid], model.predict_proba(X[valid])[:, 1])
    return score, model.predict_proba(X[test])[:, 1]

folds = lambda rows: StratifiedKFold(3, shuffle=True, random_state=0).split(rows, y[rows])
scores = []
with Parallel(n_jobs=jobs_at_once) as parallel:
    for train, test in folds(np.arange(len(y))):
        jobs = [(one, train[a], train[b], test) for one in trials for a, b in folds(train)]
        inner, tested = map(np.array, zip(*parallel(delayed(fit)(*job) for job in jobs)))
        best = inner.reshape(-1, 3).mean(axis=1).argmax()
        scores.append(roc_auc_score(y[test], tested[3 * best : 3 * best + 3].mean(axis=0)))
json.dump(np.mean(scores), open(sys.argv[2], "w"))
"""


def main(scratch: Path) -> None:
    quick = begin()
    table = {
        "n_samples": 1000 if quick else 8000,
        "n_informative": 10,
        "flip_y": 0.1,
        "random_state": 0,
    }
    study = {
        "cv": 3,
        "metrics": ["auc"],
        "bagging": True,
        "datasets": [{"call": "sklearn.datasets.make_classification", "args": table}],
        "models": {"LightGBM": {"model": "lightgbm", "trials": 3 if quick else 20}},
    }
    (scratch / "study.yaml").write_text(yaml.safe_dump(study))
    cores = os.cpu_count() or 1
    loops = {"LightGBM's threads": (1, cores), "joblib's processes": (cores, 1)}
    ours: list[tuple[float, Path]] = []
    plain: dict[str, list[float]] = {name: [] for name in loops}
    # In turns, since a shared machine's speed drifts by more than the difference measured.
    for turn in range(1 if quick else 3):
        out = scratch / f"out{turn}"
        ours.append((rlr_command("run", scratch / "study.yaml", "--out", out).seconds, out))
        trials = pd.read_csv(out / "candidates.csv").query("fold == 0")["params"]
        files = scratch / "trials.json", scratch / "auc.json"
        files[0].write_text(json.dumps([table, list(map(json.loads, trials))]))
        auc = pd.read_csv(out / "tables/auc.csv")["LightGBM"].item()
        print(f"rlr run, with its report: {ours[-1][0]:.1f} s, AUC {auc:.6f}")
        for name, shares in loops.items():
            plain[name].append(
                python_command("-c", PLAIN_SCRIPT, *files, *map(str, shares)).seconds
            )
            auc = json.loads(files[1].read_text())
            print(f"Plain loop on {name}: {plain[name][-1]:.1f} s, AUC {auc:.6f}", flush=True)
    seconds, out = min(ours)
    for name in loops:
        verdict(f"rlr's least time over that on {name}", seconds / min(plain[name]), at_most=1)
    busy = pd.read_csv(out / "tasks.csv")["seconds"].sum() / seconds / cores
    verdict("share of the cores' time spent in fits", busy, at_least=0.85)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
