"""Clinical knowledge."""
