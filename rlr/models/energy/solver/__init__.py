"""Ridge regression under a logistic, softmax or Huber loss, with λ by marginal likelihood."""
