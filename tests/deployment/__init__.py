"""Runs what deploy/ ships, on machines made of namespaces."""
