"""The `vigil` command and the jobs behind it."""
