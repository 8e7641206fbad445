"""The one quadratic program behind every kernel machine, and its solver."""

from softmargin._solvers.qp.program import QuadraticProgram, Solution
from softmargin._solvers.qp.solve import Options, solve

__all__ = ["Options", "QuadraticProgram", "Solution", "solve"]
