"""The daemon, its workers and the console."""
