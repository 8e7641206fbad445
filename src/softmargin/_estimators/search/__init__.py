"""Estimators that choose their own settings, sharing work along the grid."""
