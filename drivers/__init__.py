"""Everything that touches a monitor or a recording, and the vocabulary they share."""
