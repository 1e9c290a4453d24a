"""HL7 v2 over MLLP, as monitors and hospital systems speak it. `decoder` is the way in."""
