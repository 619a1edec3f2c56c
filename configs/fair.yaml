# yaml-language-server: $schema=rlr.schema.json
# The paper's datasets and models with tuning kept away from the test folds, and three more models.
name: The RLR paper's study, nested

protocol: nested
cv: {folds: 5, inner_folds: 3, repeats: 2, seed: 0}
metrics: [accuracy, auc]
control: RLR

# Also score every grid point on the test folds, to show what picking there would add.
optimism: true

models:
  L2:
    model: logistic_l2
    grid:
      C: &strengths {start: 0.1, stop: 5, step: ln2}
  L1:
    model: logistic_l1
    grid:
      C: *strengths
  RLR:
    model: rlr
    params: {max_iter: 40}
    grid:
      c: *strengths
      lam: {start: 0.1, stop: 10, step: 1}
      eta: [1]
  SVM:
    model: svm
    grid:
      C: *strengths
  MLP:
    model: mlp
  Tuned SVM:
    model: svm
    grid:
      C: {start: 0.1, stop: 1000, num: 5, log: true}
      gamma: {start: 0.0001, stop: 1, num: 5, log: true}
  Boosting:
    model: boosting
    grid:
      learning_rate: [0.01, 0.03, 0.1, 0.3]
      max_depth: [1, 3, 6]
  Energy RLR:
    model: rlr_energy   # tunes itself

datasets:
  - australian
  - blood_transfusion
  - breast_cancer
  - bupa
  - german
  - haberman
  - heart
  - sonar
  - vertebral_column
