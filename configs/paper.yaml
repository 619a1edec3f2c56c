# yaml-language-server: $schema=rlr.schema.json
# The study of the RLR paper, as its authors ran it. `make reproduce` runs this file.
name: The RLR paper's study

# Standardise all rows, then report the grid point that is best on the test folds. That is
# optimistic: for a study of your own, start from fair.yaml or `rlr init`.
protocol: paper
cv: {folds: 5, seed: 42}

# Under this protocol, auc gives the paper's figure (from hard labels) and the true one.
metrics: [accuracy, auc]

# The figures printed by Brito-Pacheco, Brito-Loeza et al., to set beside ours. This file comes
# with rlr, so a copy of this config finds it from any folder.
published: paper_printed.csv

# The paper's distance and grade tables cover these three. Remove the line to cover all.
contenders: [RLR, SVM, MLP]

models:
  L2:
    model: logistic_l2
    grid:
      C: &strengths {start: 0.1, stop: 5, step: ln2}   # 0.1, 0.79, … below 5: 8 values
  L1:
    model: logistic_l1
    grid:
      C: *strengths
  RLR:
    model: rlr
    params: {max_iter: 40}                             # the step count is part of the model
    grid:
      c: *strengths                                    # inverse squared width of the Gaussians
      lam: {start: 0.1, stop: 10, step: 1}             # λ, the gradient penalty: 10 values
      eta: [1]                                         # η, the damping of each step
  SVM:
    model: svm                                         # RBF kernel, γ = 1/features
    grid:
      C: *strengths
  MLP:
    model: mlp                                         # one layer of 100, α = 0.001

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
  # Add your own. The path is relative to this file, so this one is configs/mine.csv:
  # - {name: mine, path: mine.csv, target: y}
