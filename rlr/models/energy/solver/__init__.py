"""The one engine: sampling, Newton's method, leave-one-out and averaging, for any loss."""
