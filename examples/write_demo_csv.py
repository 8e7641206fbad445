"""Write the Wisconsin breast cancer data that scikit-learn ships as a CSV file.

The data is by Wolberg, Street and Mangasarian: 569 biopsies, 30 measurements of each.

    python examples/write_demo_csv.py breast_cancer.csv
    softmargin fit breast_cancer.csv --target diagnosis -o breast_cancer.model
"""

import argparse
from pathlib import Path

import polars as pl
from sklearn.datasets import load_breast_cancer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("path", type=Path, help="the file to write")
    path = parser.parse_args().path

    data = load_breast_cancer()
    table = pl.DataFrame(data.data, schema=data.feature_names.tolist())
    path.parent.mkdir(parents=True, exist_ok=True)
    table.with_columns(diagnosis=data.target_names[data.target]).write_csv(path)


if __name__ == "__main__":
    main()
