# yaml-language-server: $schema=rlr.schema.json
# What `make tabarena` runs: our models beside TabArena's published ones, on its first split.
name: Energy RLR on TabArena
baselines: tabarena
# As in `rlr run --data`. The inner folds are TabArena's eight.
select_by: {binary: log_loss, multiclass: log_loss, regression: rmse}
ensemble: true
models:
  Energy RLR: rlr_energy
  Compact RLR: rlr_compact
  # This should land near TabArena's own "GBM (default)", which checks the tables and the harness.
  LightGBM: {model: lightgbm, bagging: true}
  # The other default models of `rlr run --data` that suit tables of any length.
  XGBoost: {model: xgboost, bagging: true}
  # With that command's quick settings. TabArena's own, stronger CatBoost is on the board as "CAT".
  CatBoost:
    model: catboost
    bagging: true
    params: {learning_rate: 0.08, early_stopping_rounds: 50, one_hot_max_size: 10, max_ctr_complexity: 1}
  Linear: {model: linear, grid: {C: [0.01, 0.1, 1, 10, 100]}}
