# yaml-language-server: $schema=rlr.schema.json
# `rlr check FILE` validates this study and describes its data; `rlr run FILE` runs it.
name: My study

cv: {folds: 5, inner_folds: 3, repeats: 1, seed: 0}
metrics: [accuracy, auc]   # also f1, log_loss, any scikit-learn scorer; for regression rmse, mae, r2

datasets:
  - heart                  # bundled: `rlr datasets` lists them
  - sonar
  # - {name: mine, path: mine.csv, target: y, drop: [id]}   # the path is relative to this file

models:
  Logistic:
    model: logistic_l2
    grid: {C: {start: 0.001, stop: 100, num: 6, log: true}}
  RLR:
    model: rlr
    grid: {c: [0.03, 0.1, 0.3], lam: [0.1, 1, 10]}
  Forest:
    model: sklearn.ensemble.RandomForestClassifier   # any classifier, by its import path
    params: {n_estimators: 100}
