"""The Python client of Blastwall."""
