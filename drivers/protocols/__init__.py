"""Wire formats, as pure functions between bytes and reports."""
