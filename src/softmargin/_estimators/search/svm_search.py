"""Scoring a grid of support vector machines, with shared kernel values and warm starts."""

import warnings
from abc import abstractmethod
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning

from softmargin._estimators import one_vs_one, validation
from softmargin._estimators.kernel_input import resolved_kernel
from softmargin._estimators.search.base import Candidate, Search, SearchData
from softmargin._estimators.search.by_bound import Ranking
from softmargin._estimators.search.dask_jobs import is_spreading, spread
from softmargin._estimators.search.scored import ScoredClassifier, ScoredRegressor
from softmargin._estimators.svm.kernel_machine import Trained
from softmargin._gram.operator import Resources
from softmargin._problems.warm_starts import WarmStarts, stored_matrices
from softmargin._runtime.arrays import Floats
from softmargin._runtime.deadline import Deadline, OutOfTime
from softmargin._runtime.sklearn_private import Interval
from softmargin._runtime.threads import Workers
from softmargin._solvers.status import Status

Outcome = tuple[float | Ranking, Status]


class SVMSearch(Search):
    """One path along C for each kernel and split; paths run side by side."""

    cache_size: float
    n_jobs: int | None

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Search._parameter_constraints,
        "Cs": ["array-like", None],
        "tol": [validation.POSITIVE],
        "cache_size": [Interval(Real, 0, None, closed="neither")],
        "n_jobs": validation.N_JOBS,
    }

    @abstractmethod
    def _judge(self, model: Any, trained: Trained, data: SearchData) -> float | Ranking:
        """The one-fit criterion of a model of the whole sample."""

    def _trial(self, **settings: Any) -> Any:
        return self._estimator(**settings)

    def _scores(self, candidates: list[Candidate], data: SearchData, deadline: Deadline) -> Floats:
        gammas = list(dict.fromkeys(candidate.get("gamma") for candidate in candidates))
        on_gamma = [[i for i, c in enumerate(candidates) if c.get("gamma") == g] for g in gammas]
        kernel_list = [resolved_kernel(self._trial(**candidates[on[0]]), data.X) for on in on_gamma]
        if self.criterion != "cv" and not all(
            k and k.is_positive_semidefinite for k in kernel_list
        ):
            raise ValueError(f"criterion={self.criterion!r} needs a positive semidefinite kernel.")
        scores = np.full((len(candidates), max(1, len(data.splits)), 2), np.nan)
        usable = [k for k in range(scores.shape[1]) if self._is_usable(data, k)]
        paths = [[candidates[i] for i in on] for on in on_gamma]
        if is_spreading():
            pairs = [(place, split) for place in range(len(paths))[::-1] for split in usable]
            jobs = [([kernel_list[at]], [paths[at]], [k], data, deadline, 1) for at, k in pairs]
            found = [
                (place, split, step, outcome)
                for (place, _), each in zip(pairs, spread(self._follow, jobs), strict=True)
                for _, split, step, outcome in each
            ]
        else:
            found = self._follow(kernel_list, paths, usable, data, deadline, self.n_jobs)
        statuses: set[Status] = set()
        for place, split, step, (score, status) in found:
            scores[on_gamma[place][step], split] = score
            statuses.add(status)
        for status in statuses - {Status.CONVERGED, Status.MAX_TIME}:
            message = (
                f"{type(self).__name__}: for some candidates the solver stopped {status.value}"
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        if self.criterion != "bound":
            return scores[..., 0]
        is_informative = (scores[..., 0] < 1).any()
        self.criterion_ = "bound" if is_informative else "capacity heuristic"
        return -scores[..., 0 if is_informative else 1]

    def _follow(
        self,
        kernel_list: list[Any],
        paths: list[list[Candidate]],
        splits: list[int],
        data: SearchData,
        deadline: Deadline,
        n_threads: int | None,
    ) -> list[tuple[int, int, int, Outcome]]:
        """The path, the split, the step and the outcome of each trial that there was time for."""
        found: list[tuple[int, int, int, Outcome]] = []

        def follow(job: tuple[int, int]) -> None:
            place, split = job
            path = WarmStarts(stored[place], is_series=True)
            for step, candidate in enumerate(paths[place]):
                if deadline.passed:
                    return
                model = self._trial(**candidate).set_params(n_jobs=n_jobs, cache_size=megabytes)
                found.append((place, split, step, self._try(model, data, split, path, deadline)))

        with Workers(n_threads) as workers, suppress(OutOfTime):
            resources = Resources(self.cache_size * 2**20, workers, deadline)
            if not isinstance(self.kernel, str):  # the user's code may not expect threads
                resources = replace(resources, workers=Workers())
            for stored in stored_matrices(kernel_list, data.X, resources):
                # Narrow kernels take longest, so they go first.
                jobs = [(place, split) for place in reversed(stored) for split in splits]
                n_parallel = max(1, min(resources.workers.count, len(jobs)))
                n_jobs, megabytes = workers.count // n_parallel, self.cache_size / n_parallel
                resources.workers.map(follow, jobs, deadline.cancel)
                if deadline.passed:
                    break
        return found

    def _is_usable(self, data: SearchData, split: int) -> bool:
        train, test = data.splits[split] if data.splits else (slice(None), data.y)
        n_labels = len(np.unique(data.y[train]))
        return len(test) > 0 and n_labels >= (2 if is_classifier(self) else 1)

    def _try(
        self, model: Any, data: SearchData, split: int, path: WarmStarts, deadline: Deadline
    ) -> Outcome:
        """A fold is a fit in which the other rows weigh nothing, so all folds index one matrix."""
        weights = data.training_weights(data.splits[split][0]) if data.splits else data.weights
        trained = model._fit(data.X, data.y, weights, deadline, path)
        if trained.status is Status.MAX_TIME:
            return np.nan, trained.status
        if not data.splits:
            return self._judge(model, trained, data), trained.status
        test = data.splits[split][1]
        # A function may ask the model anything. A named scorer asks only for answers at the rows.
        needs_model = callable(self.scoring) or getattr(model, "probability", False)
        coef = one_vs_one.stacked(len(data.y), trained.batches)
        if not needs_model and (known := path.scores(trained.batches, coef, test)) is not None:
            if is_classifier(self):
                model = ScoredClassifier(model.classes_, known)
            else:
                model = ScoredRegressor(known[:, 0])
        return self._score(model, data.X[test], data.y[test], data.weights[test]), trained.status
