"""From a revision to recorded results and timings, doing only what the database lacks."""
