"""How often any claim of a certificate is false, with limits for classes or with groups.

    python -m benchmarks.joint_coverage [--samples 1000] [--confidence 0.95] [--world NAME ...]

Each world is run as the library does it, and with a shortcut that is known to be wrong. The exit
status is 1 unless the first passes and the second is caught.
"""

import sys
import warnings
from contextlib import nullcontext
from unittest import mock

import numpy as np
from scipy.stats import norm

import softmargin as sm
from benchmarks.coverage import N_FEATURES, Coverage, TwoGaussians, affine_form, parsed_options
from softmargin._guarantees.holdout import sources
from softmargin._guarantees.holdout.claims import Claim
from softmargin._guarantees.holdout.splitting import group_splits


class RareClass(TwoGaussians):
    """Class 1 has 15% of the rows. A hyperplane's recall of each class is one normal tail."""

    share = 0.15

    def draw(self, rng, n_rows):
        y = np.where(rng.random(n_rows) < self.share, 1, -1)
        return rng.normal(size=(n_rows, N_FEATURES)) + y[:, None] * self.mean, y, None

    def truth(self, fit):
        w, b = affine_form(fit.model.decision_function)
        found, cleared = norm.cdf((w @ self.mean + np.array([b, -b])) / np.linalg.norm(w))
        return {
            "error": 1 - self.share * found - (1 - self.share) * cleared,
            "sensitivity": found,
            "specificity": cleared,
            "recall": {1: found, -1: cleared},
        }


class Replicates(RareClass):
    """Groups of near copies: twelve rows for class 1 and four for the other, which is as likely.

    One row of a new group is distributed as in `RareClass`. A random row of the data is not.
    """

    share = 0.5

    def draw(self, rng, n_rows):
        centers, y, _ = super().draw(rng, n_rows // 8)
        groups = np.repeat(np.arange(len(y)), np.where(y == 1, 12, 4))
        means = y[groups, None] * self.mean
        noise = rng.normal(size=means.shape)
        return means + 0.96 * (centers[groups] - means) + 0.28 * noise, y[groups], groups


class ManyClasses:
    """A list of rows drawn with replacement. Samples often lack a class, or hold it out whole."""

    def __init__(self, size=2000):
        rng = np.random.default_rng(0)
        self.y = rng.choice(6, size, p=[0.35, 0.25, 0.2, 0.185, 0.01, 0.005])
        angles = self.y * np.pi / 3
        self.X = 1.5 * np.c_[np.cos(angles), np.sin(angles)] + rng.normal(size=(size, 2))

    def draw(self, rng, n_rows):
        rows = rng.integers(len(self.y), size=n_rows)
        return self.X[rows], self.y[rows], None

    def truth(self, fit):
        predicted, positive = fit.predict(self.X), fit.certificate.limits.get("positive")
        recalls = {k: np.mean(predicted[self.y == k] == k) for k in range(6)}
        return {
            "error": np.mean(predicted != self.y),
            "sensitivity": recalls.get(positive),
            "specificity": np.mean(predicted[self.y != positive] != positive),
            "recall": recalls,
        }


def is_false(certificate, truth):
    limits = certificate.limits
    pairs = [(limit, truth["recall"][k]) for k, limit in limits.get("recall", {}).items()]
    if "positive" in limits:
        pairs += [(limits[name], truth[name]) for name in ("sensitivity", "specificity")]
    too_high = any(limit["lower_bound"] > actual for limit, actual in pairs)
    return too_high or truth["error"] > certificate.upper_bound


def _every_row_scored(groups, random_state):
    splits = group_splits(groups, random_state)
    rows = np.arange(len(groups.codes))
    return [(training, np.setdiff1d(rows, training)) for training, _ in splits]


SHORTCUTS = {
    "delta undivided": lambda: mock.patch.object(
        Claim, "delta", property(lambda claim: 1 - claim.confidence)
    ),
    "claims not counted": lambda: mock.patch.object(Claim, "n_claims", 1),
    "every row scored": lambda: mock.patch.object(sources, "group_splits", _every_row_scored),
    "split by row": nullcontext,
    None: nullcontext,
}


def measure(world, estimator, n_samples, *, n_rows=400, shortcut=None, fresh=False, **claim):
    """With `fresh`, the certificates are those of `certify` on a second sample."""
    rng, claim = np.random.default_rng(0), claim | {"independent": True}
    n_false, bounds, errors = 0, [], []
    with warnings.catch_warnings(), SHORTCUTS[shortcut]():
        warnings.simplefilter("ignore", UserWarning)
        for sample in range(n_samples):
            X, y, groups = world.draw(rng, n_rows)
            groups = None if shortcut == "split by row" else groups
            if not fresh:
                fit = sm.fit_certified(estimator, X, y, groups=groups, **claim)
                certificate = fit.certificate
            elif sample == 0:
                fit = sm.fit_certified(estimator, *world.draw(rng, n_rows)[:2], **claim)
            if fresh:
                certificate = sm.certify(
                    fit, X, y, groups=groups, confidence=claim["confidence"], independent=True
                )
            truth = world.truth(fit)
            n_false += is_false(certificate, truth)
            bounds.append(certificate.upper_bound)
            errors.append(truth["error"])
    return Coverage(n_samples, n_false, np.mean(bounds), np.mean(errors))


def cases():
    linear, rbf = sm.SVC(kernel="linear", n_jobs=1), sm.SVC(n_jobs=1)
    uncounted = "claims not counted"
    return {
        "rare-class": (RareClass(), linear, {"positive": 1, "balanced": True}, "delta undivided"),
        "six-classes": (ManyClasses(), rbf, {"per_class": True, "positive": 1}, uncounted),
        "fresh-rows": (ManyClasses(), rbf, {"per_class": True, "fresh": True}, uncounted),
        "groups": (Replicates(), linear, {}, "split by row"),
        "groups-and-limits": (Replicates(), linear, {"positive": 1}, "every row scored"),
    }


def main():
    known = cases()
    options = parsed_options(__doc__, known)
    delta = 1 - options.confidence

    print(f"{options.samples} samples of about 400 rows; {delta:.1%} may have a false claim")
    print(f"{'world':<19}{'mean error':>11}{'mean bound':>11}{'false':>8}  with the shortcut")
    sound = True
    for name in options.world:
        world, estimator, claim, shortcut = known[name]
        claim |= {"confidence": options.confidence}
        ours, careless = (
            measure(world, estimator, options.samples, shortcut=each, **claim)
            for each in (None, shortcut)
        )
        verdict = "" if careless.exceeds(delta) else "  too few samples to catch it"
        verdict += "  FALSE TOO OFTEN" if ours.exceeds(delta) else ""
        sound &= not verdict
        print(
            f"{name:<19}{ours.mean_error:>11.1%}{ours.mean_bound:>11.1%}"
            f"{ours.n_false / ours.n_samples:>8.1%}{careless.n_false / careless.n_samples:>8.1%} "
            f"({shortcut}){verdict}",
            flush=True,
        )
    return 0 if sound else 1


if __name__ == "__main__":
    sys.exit(main())
