"""Philips IntelliVue data export, over RS-232 and UDP."""
