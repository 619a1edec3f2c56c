"""What the searches chose, and what that gained."""
