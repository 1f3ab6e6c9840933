"""Model uncertainty: averages over models, and the stability of a choice under resampling."""
