from tests.appliance.conftest import rig

__all__ = ["rig"]
