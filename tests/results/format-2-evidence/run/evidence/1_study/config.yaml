protocol: nested
cv: {folds: 2, inner_folds: 3, repeats: 1, seed: 0, vary_seeds: false}
metrics: [accuracy]
bagging: false
diagnose: false
alpha: 0.05
rope: 0.01
optimism: false
datasets:
- name: shuffled
  path: table.csv
  target: y
  drop: [day]
  weights_are_counts: false
- {name: in time, path: table.csv, target: y, weights_are_counts: false, time: day}
models:
  Own: stored_model.Model
  Weighted:
    model: logistic_l2
    params:
      class_weight: {'0': 1, '1': 5}
