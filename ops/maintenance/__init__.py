"""Looking after an installed appliance."""
