"""The agent engine and the roles it runs."""
