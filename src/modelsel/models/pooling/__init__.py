"""One likelihood, and one set of estimates, from several completed copies of a table."""
