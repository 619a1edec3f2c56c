"""The Gaussian process: a kernel with a centre on every row, and a learnt metric."""
