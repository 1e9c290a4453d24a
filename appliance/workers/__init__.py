"""The model processes, and the core's links to them."""
