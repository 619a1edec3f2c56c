# yaml-language-server: $schema=rlr.schema.json
# What the paper's five models and Energy RLR lose when its tables are spoilt on purpose.
name: The paper's models under perturbations

cv: {folds: 5, inner_folds: 3, seed: 0}
metrics: [auc]

# Each level is one variant of every dataset, beside the clean one.
perturb:
  label_noise: [0.2, 0.4]   # the share of training targets replaced by another row's
  junk_features: [1, 4]     # columns of noise, as a multiple of the table's own
  missing: [0.2, 0.4]       # the share of cells blanked
  rotate: true              # a random rotation of the standardised columns

# Every variant is tuned anew, so the grids are coarser than the paper's, and reach further down.
models:
  L2: {model: logistic_l2, grid: {C: &strengths [0.01, 0.1, 1]}}
  L1: {model: logistic_l1, grid: {C: [0.1, 0.3, 1]}}
  RLR: {model: rlr, grid: {c: *strengths, lam: [0.1, 1, 10]}}
  SVM: {model: svm, grid: {C: [0.1, 1, 10]}}
  MLP: mlp
  Energy RLR: rlr_energy

# The paper's datasets of under 600 rows, but for Sonar, whose 60 columns would become 300.
datasets: [bupa, haberman, heart, vertebral_column, breast_cancer]
