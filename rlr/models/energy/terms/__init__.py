"""The model of terms: a curve for each feature, pairs, and kernels over all."""
