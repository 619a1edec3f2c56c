"""Each model's scores on each dataset, with their intervals, beside the trivial baseline."""
