"""Encrypted storage and its one writer."""
