"""What is written: revisions, results, events, timings and the outbox."""
