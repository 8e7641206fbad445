"""Estimators: each validates, states a problem, solves it and stores the answer."""
