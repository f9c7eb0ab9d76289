"""Forecasts by exponential smoothing."""
