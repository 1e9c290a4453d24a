"""Signals, units, readings and phases. No I/O."""
