import numpy as np
import pytest
import scipy.sparse as sp

from softmargin._runtime.deadline import Deadline
from softmargin._runtime.threads import Workers
from softmargin._solvers import backpropagation
from softmargin._solvers.backpropagation import NetworkProblem, SlackLoss, objective_and_gradient
from softmargin._solvers.network import Coordinates

LOSSES = [
    *(
        SlackLoss(squared, margin=margin, squashed=squashed)
        for squared in (True, False)
        for margin in (1.0, 0.5)
        for squashed in (True, False)
    ),
    *(SlackLoss(squared, epsilon=epsilon) for squared in (True, False) for epsilon in (0.0, 0.7)),
]


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("hidden", [(), (3,), (3, 2), (2, 3, 2)], ids=str)
@pytest.mark.parametrize(("container", "n_outputs"), [(np.asarray, 1), (sp.csr_array, 3)])
def test_every_partial_derivative_matches_finite_differences(
    loss, activation, hidden, container, n_outputs, monkeypatch
):
    monkeypatch.setattr(backpropagation, "_BLOCK_ROWS", 12)
    rng = np.random.RandomState(0)
    X = rng.normal([0, 5, -20], [0.5, 1, 30], (20, 3)) * (rng.rand(20, 3) < [0.5, 1, 0.8])
    targets = rng.normal(size=(20, n_outputs))
    targets = targets if loss.margin is None else np.sign(targets)
    problem = NetworkProblem(container(X), targets, rng.rand(20), hidden, activation, loss, 0.3)
    coordinates = Coordinates(problem)
    point = coordinates.start(rng)
    point += 0.1 * rng.normal(size=len(point))

    def evaluate(point):
        return objective_and_gradient(problem, coordinates.layers(point), Workers(), Deadline())

    steps = 1e-6 * np.eye(len(point))
    differences = [(evaluate(point + h)[0] - evaluate(point - h)[0]) / 2e-6 for h in steps]
    np.testing.assert_allclose(coordinates.gradient(evaluate(point)[1]), differences, atol=1e-6)
