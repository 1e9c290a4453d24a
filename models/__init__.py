"""Forecasting and language models."""
