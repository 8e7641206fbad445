import pytest

from tests.libsvm.programs import dump, dump_kernel, sample


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write_task(tmp_path):
    """Writes the files `train` and `test`, and gives the test rows as an estimator takes them."""

    def write(task, precomputed=False):
        (X, y), (X_test, y_test) = sample(task, 120), sample(task, 300, seed=1)
        if not precomputed:
            dump(tmp_path / "train", X, y)
            dump(tmp_path / "test", X_test, y_test)
            return X_test
        X_test, y_test = X_test[:60], y_test[:60]
        # Backwards, so that a row's number is not its place in the file.
        matrix, test_matrix = ((A @ X.T / 5 + 1) ** 2 for A in (X, X_test))
        dump_kernel(tmp_path / "train", matrix[::-1], y[::-1], range(len(y), 0, -1))
        dump_kernel(tmp_path / "test", test_matrix, y_test, [0] * len(y_test))
        return test_matrix

    return write
