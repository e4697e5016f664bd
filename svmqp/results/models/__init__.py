"""Prediction, apart from the problem that was solved."""
