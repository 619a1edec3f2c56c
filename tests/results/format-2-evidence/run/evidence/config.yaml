protocol: nested
cv: {folds: 2, inner_folds: 3, repeats: 1, seed: 0, vary_seeds: false}
metrics: [accuracy]
bagging: false
diagnose: false
baselines: [first]
alpha: 0.05
rope: 0.01
optimism: false
datasets:
- name: shuffled
  path: /home/alice/project/table.csv
  target: y
  drop: [day]
  weights_are_counts: false
- {name: in time, path: /home/alice/project/table.csv, target: y, weights_are_counts: false,
  time: day}
models:
  Object:
    model:
      model: sklearn.linear_model._logistic.LogisticRegression
      params: {C: 0.1}
