# yaml-language-server: $schema=rlr.schema.json
# The arena's baselines on all 816 folds of TabArena's 51 tasks. In full it needs a cluster: see
# --scheduler. To run some tables only, list them, as in {tabarena: anneal}. See docs/tabarena.md.
name: TabArena's tasks

cv: {inner_folds: 8}
metrics: [auc, log_loss, rmse]
select_by: {binary: auc, multiclass: log_loss, regression: rmse}
bagging: true
regimes: [default, tuned, ensembled]

datasets:
  - {tabarena: all}

models:
  LightGBM: {model: lightgbm, trials: &trials 25, budget: &seconds 3600}
  XGBoost: {model: xgboost, trials: *trials, budget: *seconds}
  CatBoost: {model: catboost, trials: *trials, budget: *seconds}
  EBM: {model: ebm, trials: *trials, budget: *seconds}
  Forest: {model: forest, trials: *trials, budget: *seconds}
  kNN: {model: knn, trials: *trials, budget: *seconds}
  Linear: {model: linear, trials: *trials, budget: *seconds}
  Energy RLR: {model: rlr_energy, bagging: false}
