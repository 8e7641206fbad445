"""Reading data files, and turning their cells into numbers that a model can use."""
