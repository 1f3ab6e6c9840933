"""Choosing a model for one target: the focused information criterion and composite estimators."""
