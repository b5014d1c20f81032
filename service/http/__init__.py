"""The HTTP server, and what happens around every request."""
