# yaml-language-server: $schema=rlr.schema.json
# From straight boundaries to RLR, on generated sets of two features that the report can draw.
name: Decision boundaries

metrics: [accuracy]
datasets: [blobs, moons, circles, xor]

models:
  # One straight boundary between each two classes, found in four ways.
  Softmax: softmax
  Gradient descent: logistic_gd
  Stochastic descent: logistic_sgd
  Coordinate descent: logistic_cd

  # The same model on basis functions.
  Polynomial:
    model: logistic_polynomial
    grid: {degree: [2, 3, 5]}
  Gaussian basis:
    model: logistic_gaussian
    grid: {c: [0.3, 1, 3, 10]}

  # Gaussians again, with a penalty on the gradient in place of one on the weights.
  RLR:
    model: rlr
    grid: {c: [0.3, 1, 3, 10], lam: [0.01, 0.1, 1, 10]}
  Energy RLR: rlr_energy
