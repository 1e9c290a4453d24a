"""The Unix socket protocol."""
