"""Training and export. Needs the `train` extra and never runs on the appliance."""
