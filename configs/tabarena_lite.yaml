# yaml-language-server: $schema=rlr.schema.json
# What `make tabarena` runs: our models beside TabArena's published ones, on its first split.
name: Energy RLR on TabArena
baselines: tabarena
models:
  Energy RLR: rlr_energy
  # This should land near TabArena's own "GBM (default)", which checks the tables and the harness.
  LightGBM: {model: lightgbm, bagging: true}
