"""Statistical model choice."""
