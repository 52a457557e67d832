"""Writes the generated parts of the reference from the code. Run it as `uv run python -m manual`."""
