"""One module for each `vigil` command."""
