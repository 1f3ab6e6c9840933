"""Families, criteria, the model space, and fits of the models in it."""
