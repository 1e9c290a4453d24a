"""Simulated patients on a throwaway appliance."""
