"""What the data is, and what a difference in it means."""
