"""Dräger MEDIBUS and MEDIBUS.X."""
