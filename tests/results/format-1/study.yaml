# The study behind run/. Both are frozen: every later release must open them as they are.
name: Stored run
cv: {folds: 2, inner_folds: 2, repeats: 1, seed: 0}
metrics: [auc]
optimism: true
control: SVM
published: printed.csv
datasets: [moons, blobs]
models:
  SVM: {model: svm, grid: {C: {start: 1, stop: 10, num: 2, log: true}, gamma: [0.1, 1]}}
  Bayes: sklearn.naive_bayes.GaussianNB
  Broken: stored_model.Broken
