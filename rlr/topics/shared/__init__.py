"""What a topic is, and what several topics draw on."""
