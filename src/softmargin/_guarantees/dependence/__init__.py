"""Signs that rows are not independent of each other, or of the training rows."""
