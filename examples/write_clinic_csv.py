"""Write a simulated laboratory export: three samples a patient, one patient in seven ill.

python examples/write_clinic_csv.py clinic.csv [--patients 500] [--seed 0]
"""

import argparse
from pathlib import Path

import numpy as np

MARKERS = ("albumin", "ferritin", "glucose", "urea")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("path", type=Path, help="the file to write")
    parser.add_argument("--patients", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    rng = np.random.default_rng(arguments.seed)
    lines = ["Simulated laboratory export", "", ";".join(["Patient", *MARKERS, "Status"])]
    for number in range(arguments.patients):
        is_ill = rng.random() < 1 / 7
        levels = 10 + rng.normal(size=len(MARKERS)) + is_ill * np.array([-1.2, 1.4, 0.6, 0])
        for _ in range(3):
            cells = [f"{level + rng.normal(0, 0.02):.2f}".replace(".", ",") for level in levels]
            if rng.random() < 0.01:
                cells[-1] = "n.d."
            patient = f"P{arguments.seed}-{number}"
            lines.append(";".join([patient, *cells, "ill" if is_ill else "well"]))
    arguments.path.write_text("\n".join(lines) + "\n", encoding="utf-8-sig")


if __name__ == "__main__":
    main()
