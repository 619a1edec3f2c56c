"""What rlr says to its users: errors, notices, and how names and counts are worded."""
