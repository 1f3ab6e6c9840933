"""Checks of fit: whether the data keep to what the model class assumes."""
