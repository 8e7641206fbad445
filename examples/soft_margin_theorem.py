"""Theorem V.2 below one half, for a model that is really fitted.

    python examples/soft_margin_theorem.py

The theorem needs millions of rows, a wide margin and almost no noise. Here the classes are two
discs, and two rows in a million stray into a third disc between them, where their label is a coin's
toss. So there is no hard margin, and the true error is one in a million.
"""

import numpy as np

import softmargin as sm

N_SAMPLES, STRAY_RATE, DELTA = 4_000_000, 2e-6, 0.05
CENTER, SPREAD = 0.85, 0.15  # so every row that could ever be drawn has a norm of at most 1

random = np.random.default_rng(0)
y = random.choice([-1, 1], N_SAMPLES)
points = SPREAD * np.sqrt(random.random(N_SAMPLES)) * np.exp(2j * np.pi * random.random(N_SAMPLES))
centers = np.where(random.random(N_SAMPLES) < STRAY_RATE, 0, CENTER * y)
X = np.c_[points.real + centers, points.imag]

model = sm.LinearSVC(fit_intercept=False).fit(X, y)
found = sm.margins(model, X, y)
print(f"{np.sum(found.functional <= 0)} of {N_SAMPLES:,} training rows are misclassified.")

# By hand, with the radius that we know. Any target margin may be tried at no cost.
by_hand = [
    sm.bounds.linear_soft_margin(
        n_samples=N_SAMPLES,
        radius=CENTER + SPREAD,
        margin=margin,
        slack_norm=found.slack_norm(margin, geometric=True),
        delta=DELTA,
    )
    for margin in (0.5, 0.6, 0.7, 0.8)
]
print("Theorem V.2:", min(by_hand, key=lambda bound: bound.upper_bound), end="\n\n")

# Every theorem, with the radius taken from the sample and paid for.
print(sm.margin_bounds(model, X, y, confidence=1 - DELTA, fixed_in_advance=True))
