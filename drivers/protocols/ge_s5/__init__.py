"""The GE / Datex-Ohmeda S/5 serial interface."""
