"""Where a forecasting model's weights are. The core imports this, so it needs no numerical library."""

from pathlib import Path

SHIPPED = Path(__file__).resolve().parents[1] / "weights"


def weights_for(name: str, state_models: Path) -> Path:
    """The folder that holds the files of "deter" or "theatre": the site's if it has one, else ours."""
    site = state_models / name
    return site if site.exists() else SHIPPED
