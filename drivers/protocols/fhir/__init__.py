"""FHIR R4 resources: Observations from a feed, and a patient's record from files."""
