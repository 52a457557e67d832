"""From an API's OpenAPI description to config for the http connector, and policy lines, for review."""
