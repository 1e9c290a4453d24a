"""Proposals and signatures."""
