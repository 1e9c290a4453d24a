"""Checks on what a language model writes."""
