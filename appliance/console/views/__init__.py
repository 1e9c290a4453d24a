"""Pure formatting: each function turns messages from the core into lines of a given width."""
