"""Fitted functions as frozen records. Evaluating one does not import scikit-learn."""
