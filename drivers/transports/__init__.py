"""Sockets, brokers and serial ports that carry monitor data."""
