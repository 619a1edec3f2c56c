# yaml-language-server: $schema=rlr.schema.json
# Two baselines on OpenML-CC18, each task on its official splits.
# The first run downloads the suite, which includes large image datasets, and fitting them all takes
# hours. For a first look, list a few tasks instead, as in {openml_task: 31}.
name: OpenML-CC18

metrics: [accuracy, auc]
timeout: 3600

datasets:
  # A task that cannot be read is left out, and the report says so. To leave out others, list their
  # ids, as in {openml_suite: 99, skip: [3573]}.
  - {openml_suite: 99}

models:
  Logistic:
    model: logistic_l2
    grid:
      C: {start: 0.01, stop: 100, num: 5, log: true}
  Forest:
    model: sklearn.ensemble.RandomForestClassifier
    grid:
      max_features: [sqrt, 0.3]
