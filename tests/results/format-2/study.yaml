# The study behind run/ and the saved models. All are frozen: every later release must open them.
name: Stored run
cv: {folds: 2, inner_folds: 2}
metrics: [auc, rmse]
regimes: [default, tuned]
sizes: [0.5]
diagnose: true
datasets:
  - {name: classes, path: table.csv, target: left, drop: [id], subgroups: plan}
  - {name: numbers, path: table.csv, target: spend, drop: [id]}
models:
  Linear: {model: linear, trials: 2, calibrate: true, threshold: {sensitivity: 0.8}}
  Energy RLR: {model: rlr_energy, params: {n_centers: 5}}
