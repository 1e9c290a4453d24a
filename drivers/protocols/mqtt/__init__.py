"""Vital signs as MQTT payloads."""
