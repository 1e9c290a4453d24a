"""Model inputs, built by the same code in training and at the bedside."""
