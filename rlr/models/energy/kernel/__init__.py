"""The kernel alone: Gaussians over all features, tuned by leave-one-out."""
