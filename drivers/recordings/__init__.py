"""Recorded cases, read from files."""
