"""Real processes under network and process faults. Run them with tests/chaos/run."""
