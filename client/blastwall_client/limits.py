"""The limits that the client must know. The server has the others."""

PAGE_ITEMS = 1_000
WAIT_SECONDS = 300
"""The longest that the server holds a request open."""
