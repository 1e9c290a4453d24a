"""Measurements of a real appliance under load."""
