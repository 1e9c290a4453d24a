"""The live record of each stay."""
