"""FHIR R4 resources waiting for the hospital's systems."""
