"""Clinicians and their keys."""
