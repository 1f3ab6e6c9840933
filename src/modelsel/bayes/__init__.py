"""Bayesian model choice for any model: evidence, reversible jump and complexity."""
