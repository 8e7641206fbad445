"""Solvers that keep the weight vector, so that a pass over the rows costs their non-zeros.

`solve.solve` chooses among them, and `records.Optimality` is the test that ends them all.
"""
