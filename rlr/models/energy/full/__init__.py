"""The full kernel: a Gaussian process with a centre on every row, and a learnt metric."""
