"""`advise(goal="estimate")`: which way of choosing the confounders estimates one effect best."""
