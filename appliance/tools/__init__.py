"""What agents may read, and the actions they may propose."""
