"""Ridge regression under any of three losses, with each ridge found from the evidence."""
