"""Rows that are clustered or have sampling weights. The model is fitted as if they were not, and then allowed for."""
