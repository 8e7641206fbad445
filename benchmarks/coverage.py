"""How often a certificate is false, on simulated samples whose true error is known exactly.

    python -m benchmarks.coverage [--samples 1000] [--confidence 0.95] [--world NAME ...]

Each world is run twice: as the library does it, and with delta not divided among the three
hold-outs. The exit status is 1 unless the first passes and the second is caught.
"""

import argparse
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import binomtest, norm
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import softmargin as sm

N_FEATURES = 5


def affine_form(score):
    """The weights and the intercept of an affine function."""
    values = score(np.vstack([np.zeros(N_FEATURES), np.eye(N_FEATURES)]))
    return values[1:] - values[0], values[0]


class TwoGaussians:
    """Equally likely classes N(±mean, I). A hyperplane's error is two normal tails."""

    mean = np.full(N_FEATURES, 0.7 / np.sqrt(N_FEATURES))

    def draw(self, rng, n_rows):
        y = rng.choice([-1, 1], n_rows)
        return rng.normal(size=(n_rows, N_FEATURES)) + y[:, None] * self.mean, y

    def true_error(self, fit):
        w, b = affine_form(fit.model.decision_function)
        return norm.cdf(-(w @ self.mean + np.array([b, -b])) / np.linalg.norm(w)).mean()


class NoisyPlane:
    """y = <w, x> + noise, all normal. An affine model's residual is normal too."""

    weights = np.linspace(-1, 1, N_FEATURES)

    def draw(self, rng, n_rows):
        X = rng.normal(size=(n_rows, N_FEATURES))
        return X, X @ self.weights + rng.normal(size=n_rows)

    def true_error(self, fit):
        w, b = affine_form(fit.predict)
        spread = np.sqrt(1 + np.sum((w - self.weights) ** 2))
        return norm.cdf((np.array([b, -b]) - fit.certificate.tolerance) / spread).sum()


class FinitePopulation:
    """Rows drawn with replacement from a list, so any model's error is a count over the list.

    Rows repeat, and regression residuals tie.
    """

    def __init__(self, regression, size=600):
        rng = np.random.default_rng(0)
        self.regression = regression
        self.X = rng.integers(-3, 4, size=(size, 2)).astype(float)
        height = np.linalg.norm(self.X, axis=1) + 0.6 * rng.normal(size=size)
        self.y = np.round(4 * height) if regression else np.digitize(height, [2.0, 3.2])

    def draw(self, rng, n_rows):
        rows = rng.integers(len(self.y), size=n_rows)
        return self.X[rows], self.y[rows]

    def true_error(self, fit):
        if not self.regression:
            return np.mean(fit.predict(self.X) != self.y)
        low, high = fit.predict_interval(self.X).T
        return np.mean((self.y < low) | (self.y > high))


@dataclass(frozen=True)
class Coverage:
    n_samples: int
    n_false: int
    mean_bound: float
    mean_error: float

    def exceeds(self, delta):
        """Whether a valid certificate would be false this often less than one time in 1,000."""
        return binomtest(self.n_false, self.n_samples, delta, alternative="greater").pvalue < 1e-3


def measure(world, estimator, n_samples, *, n_rows=200, seed=0, **claim):
    rng = np.random.default_rng(seed)
    bounds, errors = np.empty((2, n_samples))
    for sample in range(n_samples):
        fit = sm.fit_certified(estimator, *world.draw(rng, n_rows), independent=True, **claim)
        bounds[sample], errors[sample] = fit.certificate.upper_bound, world.true_error(fit)
    return Coverage(n_samples, int(np.sum(errors > bounds)), bounds.mean(), errors.mean())


def undivided(confidence):
    """The confidence at which each of three hold-outs gets all of delta, not a third."""
    return 1 - 3 * (1 - confidence)


def cases() -> dict[str, tuple[Any, Any, dict[str, float]]]:
    def scaled(estimator):
        return make_pipeline(StandardScaler(), estimator)

    return {
        "gaussians": (TwoGaussians(), scaled(sm.SVC(kernel="linear", n_jobs=1)), {}),
        "three-classes": (FinitePopulation(regression=False), scaled(sm.SVC(n_jobs=1)), {}),
        "tolerance": (NoisyPlane(), sm.SVR(kernel="linear", n_jobs=1), {"tolerance": 1.2}),
        "miss-rate": (NoisyPlane(), sm.SVR(kernel="linear", n_jobs=1), {"miss_rate": 0.2}),
        "tied-residuals": (
            FinitePopulation(regression=True),
            sm.SVR(C=10, n_jobs=1),
            {"miss_rate": 0.2},
        ),
    }


def parsed_options(description, known):
    parser = argparse.ArgumentParser(description=description.partition("\n")[0])
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--confidence", type=float, default=0.95)
    parser.add_argument("--world", nargs="+", choices=known, default=list(known))
    return parser.parse_args()


def main():
    known = cases()
    options = parsed_options(__doc__, known)
    delta = 1 - options.confidence

    print(f"{options.samples} samples of 200 rows; {delta:.1%} of certificates may be false")
    print(f"{'world':<15}{'mean error':>11}{'mean bound':>11}{'false':>8}{'undivided':>11}")
    sound = True
    for name in options.world:
        world, estimator, claim = known[name]
        ours, careless = (
            measure(world, estimator, options.samples, confidence=confidence, **claim)
            for confidence in (options.confidence, undivided(options.confidence))
        )
        verdict = "" if careless.exceeds(delta) else "  too few samples to catch it"
        verdict += "  FALSE TOO OFTEN" if ours.exceeds(delta) else ""
        sound &= not verdict
        print(
            f"{name:<15}{ours.mean_error:>11.1%}{ours.mean_bound:>11.1%}"
            f"{ours.n_false / ours.n_samples:>8.1%}{careless.n_false / careless.n_samples:>11.1%}"
            + verdict,
            flush=True,
        )
    return 0 if sound else 1


if __name__ == "__main__":
    sys.exit(main())
