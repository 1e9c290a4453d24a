"""What fills the middle of the screen. A page holds its own state, keys and drawing."""
