"""Timings. Run them with tests/bench/run."""
