"""The device's side of each protocol."""
