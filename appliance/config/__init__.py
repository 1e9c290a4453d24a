"""Site configuration and the state directory."""
