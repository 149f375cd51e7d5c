"""The replay engine of the scheduling literature: a queue order, with EASY or conservative backfilling."""
