"""Simulated data, the rates at which methods get them right, and the loss that weighs those rates."""
