"""Drivers for long runs of the simulator."""
