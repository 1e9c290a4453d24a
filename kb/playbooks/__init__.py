"""Playbooks: from findings to a differential and next steps."""
