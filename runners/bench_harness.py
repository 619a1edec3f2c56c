"""`rlr run` against a plain GridSearchCV inside cross_validate, on one grid and all cores."""

import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import pandas as pd
import yaml
from measuring import begin, rlr_command, timed, verdict

from rlr.system.bundled import bundled

PLAIN_SCRIPT = """
import pandas as pd
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold, StratifiedKFold
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

grid = {{f"svc__{{name}}": values for name, values in {grid}.items()}}
inner = StratifiedKFold(3, shuffle=True, random_state=0)
outer = RepeatedStratifiedKFold(n_splits=5, n_repeats={repeats}, random_state=0)
for path in {paths}:
    table = pd.read_csv(path)
    search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid, cv=inner)
    X, y = table.drop(columns="class").to_numpy(), pd.factorize(table["class"])[0]
    print(cross_validate(search, X, y, cv=outer, n_jobs=-1)["test_score"].mean())
"""


def main() -> None:
    quick = begin()
    names = ["heart"] if quick else ["australian", "breast_cancer", "german", "heart", "sonar"]
    grid = {"C": [0.1, 0.3, 1, 3, 10, 30], "gamma": [0.001, 0.003, 0.01, 0.03, 0.1, 0.3]}
    repeats = 1 if quick else 5
    paths = [str(bundled("datasets") / f"{name}.csv") for name in names]
    script = PLAIN_SCRIPT.format(grid=grid, repeats=repeats, paths=paths)
    study = {
        "cv": {"repeats": repeats},
        "metrics": ["accuracy"],
        "datasets": names,
        "models": {"SVM": {"model": "svm", "grid": grid}},
    }
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        config, out = Path(folder, "study.yaml"), Path(folder, "out")
        config.write_text(yaml.safe_dump(study))
        # In turn, so that both meet the same load on the machine.
        for _ in range(1 if quick else 3):
            printed, plain = timed(lambda: subprocess.check_output([sys.executable, "-c", script]))
            harness = rlr_command("run", config, "--out", out, "--fresh").seconds
            print(f"Plain script: {plain:.1f} s. rlr run, with its report: {harness:.1f} s.")
            ratios.append(harness / plain)
        ours = pd.read_csv(out / "tables" / "accuracy.csv")["SVM"]
    difference = (ours - list(map(float, printed.split()))).abs().max()
    print(f"Largest difference in accuracy: {difference:.1e}")
    verdict("median time over the plain script's", median(ratios), at_most=1)


if __name__ == "__main__":
    main()
