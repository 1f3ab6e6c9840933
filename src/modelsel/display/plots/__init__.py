"""Pictures made from plain tables. Each function returns a `Picture`, and draws nothing yet."""
