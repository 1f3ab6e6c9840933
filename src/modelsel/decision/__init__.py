"""Rank selection methods by expected loss: `study` on artificial data, `advise` on the user's own."""
