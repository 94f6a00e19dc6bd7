"""What pages and commands read. Nothing here writes."""
