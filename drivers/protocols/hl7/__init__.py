"""HL7 v2 over MLLP, as monitors speak it (IHE PCD-01)."""
