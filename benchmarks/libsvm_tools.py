"""Our svm-train, svm-predict and svm-scale against LIBSVM's, as whole processes.

python -m benchmarks.libsvm_tools [--data DIR] [--repeats 1] [NAME ...]
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from sklearn.datasets import dump_svmlight_file

from benchmarks.datasets import load
from benchmarks.timing import interleaved

SIDES = {"LIBSVM": [], "softmargin": [sys.executable, "-m", "softmargin"]}


def run(side: str, command: str, folder: Path) -> str:
    words = [*SIDES[side], *command.format(side=side).split()]
    return subprocess.run(words, cwd=folder, capture_output=True, text=True, check=True).stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["a9a"], help="sets with a test part")
    parser.add_argument("--data", help="a folder of data sets; by default they come from OpenML")
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args()
    if not shutil.which("svm-train"):
        raise SystemExit("This needs LIBSVM's programs; Debian has them in libsvm-tools.")
    print("| Data | Command | LIBSVM (s) | softmargin (s) | Last lines |\n|---|---|---|---|---|")
    for name in options.names:
        data = load(name, options.data)
        with tempfile.TemporaryDirectory() as place:
            folder = Path(place)
            for part, X, y in ("train", data.X, data.y), ("test", data.X_test, data.y_test):
                dump_svmlight_file(X, y, str(folder / part), zero_based=False)
            run("softmargin", "svm-train train warm", folder)  # so that nothing is left to compile
            run("softmargin", "svm-predict test warm out", folder)
            for command in (
                "svm-scale -l 0 train",
                "svm-train train {side}",
                "svm-predict test {side} out",
            ):
                rivals = {side: partial(run, side, command, folder) for side in SIDES}
                theirs, ours = interleaved(rivals, options.repeats).values()
                lasts = " / ".join(each.result.splitlines()[-1] for each in (theirs, ours))
                outcome = "the same output" if theirs.result == ours.result else lasts[:120]
                times = f"{theirs.seconds:.2f} | {ours.seconds:.2f}"
                print(f"| {name} | {command.split()[0]} | {times} | {outcome} |", flush=True)


if __name__ == "__main__":
    main()
