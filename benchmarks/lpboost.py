"""LPBoost against 200 AdaBoost stumps on spambase: python -m benchmarks.lpboost [--data DIR]

Label noise flips a tenth of the training labels; test labels are left as they are.
"""

import argparse

import numpy as np
from sklearn.ensemble import AdaBoostClassifier
from sklearn.model_selection import train_test_split

import softmargin as sm
from benchmarks import datasets
from benchmarks.timing import interleaved

# The share of labels flipped, and nu. The last is the nu that suits that much noise.
CASES = {"clean": (0.0, 0.2), "noisy": (0.1, 0.2), "noisy-high-nu": (0.1, 0.45)}
TARGET_RATIO = 30


def compare(name, data, repeats):
    noise, nu = CASES[name]
    X, X_test, y, y_test = train_test_split(data.X, data.y > 0, test_size=0.3, random_state=0)
    y[np.random.default_rng(0).permutation(len(y))[: round(noise * len(y))]] ^= True
    ours, peer = interleaved(
        {
            "LPBoost": lambda: sm.LPBoostClassifier(nu=nu, tol=1e-3).fit(X, y),
            "AdaBoost": lambda: AdaBoostClassifier(n_estimators=200, random_state=0).fit(X, y),
        },
        repeats,
    ).values()
    model, ratio = ours.result, ours.seconds / peer.seconds
    errors = [1 - each.result.score(X_test, y_test) for each in (ours, peer)]
    print(
        f"| {noise:.0%} | {nu} | {ours.seconds:.2f} | {peer.seconds:.2f} | {ratio:.1f} "
        f"| {errors[0]:.2%} | {errors[1]:.2%} | {model.n_estimators_[0]} "
        f"| {model.objective_[0]:.5f} | {model.duality_gap_[0]:.1e} |",
        flush=True,
    )
    return ratio <= TARGET_RATIO and model.duality_gap_[0] <= 1e-3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="a folder of data sets; without it they are downloaded")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    data = datasets.load("spambase", arguments.data)
    print(
        "| label noise | nu | LPBoost, s | AdaBoost, s | ratio | LPBoost error | AdaBoost error "
        "| stumps | objective | gap |\n" + "|---" * 10 + "|"
    )
    met = [compare(name, data, arguments.repeats) for name in arguments.cases]
    print(f"\nWithin {TARGET_RATIO}x at a gap of 1e-3: {sum(met)} of {len(met)}")


if __name__ == "__main__":
    main()
