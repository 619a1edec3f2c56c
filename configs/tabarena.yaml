# yaml-language-server: $schema=rlr.schema.json
# The arena's baselines on TabArena's tasks (OpenML suite 457), each on its official splits.
# This config has run against a mock of OpenML only. In full it needs a cluster: see --scheduler.
# To leave tasks out, list their ids, as in {openml_suite: 457, skip: [ID, ID]}.
name: TabArena's tasks

cv: {inner_folds: 8}
metrics: [auc, log_loss, rmse]
select_by: {binary: auc, multiclass: log_loss, regression: rmse}
bagging: true
regimes: [default, tuned, ensembled]

datasets:
  - {openml_suite: 457}

models:
  LightGBM: {model: lightgbm, trials: &trials 25, budget: &seconds 3600}
  XGBoost: {model: xgboost, trials: *trials, budget: *seconds}
  CatBoost: {model: catboost, trials: *trials, budget: *seconds}
  EBM: {model: ebm, trials: *trials, budget: *seconds}
  Forest: {model: forest, trials: *trials, budget: *seconds}
  kNN: {model: knn, trials: *trials, budget: *seconds}
  Linear: {model: linear, trials: *trials, budget: *seconds}
  Energy RLR: rlr_energy
