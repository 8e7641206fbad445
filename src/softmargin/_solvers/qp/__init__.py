"""The one quadratic program behind every kernel machine, and its solver."""

from softmargin._solvers.qp.many import Solver
from softmargin._solvers.qp.program import QuadraticProgram, RowSets, Solution
from softmargin._solvers.qp.solve import Options

__all__ = ["Options", "QuadraticProgram", "RowSets", "Solution", "Solver"]
