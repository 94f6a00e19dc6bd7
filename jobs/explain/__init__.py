"""Says where in the compiler an event comes from, and cuts it down for a report."""
