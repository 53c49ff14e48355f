"""A long, steady load that must not make any node grow."""
