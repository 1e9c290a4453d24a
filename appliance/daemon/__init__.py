"""The core process."""
