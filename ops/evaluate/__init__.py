"""Measuring Vigil on recorded patients."""
