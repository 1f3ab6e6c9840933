"""Linear and generalised linear mixed models, whose random effects are in every model of a space."""
