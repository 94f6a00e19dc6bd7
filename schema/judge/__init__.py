"""Pure logic that turns the facts of two revisions into graded events."""
