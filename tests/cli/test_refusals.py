import pytest

import softmargin as sm

GOOD = "x,y\n" + "".join(f"{row * 7 % 23},{'ab'[row % 2]}\n" for row in range(20))
AGES = "x,y\n" + "".join(f"{row},{row % 30}\n" for row in range(90))


@pytest.fixture
def refusal(run, tmp_path, monkeypatch):
    """The one line that a refused command prints. The file `out` must come through intact."""
    monkeypatch.chdir(tmp_path)

    def refusal(*arguments):
        (tmp_path / "out").write_text("precious")
        before = set(tmp_path.iterdir())
        result = run(*arguments, status=2)
        assert (tmp_path / "out").read_text() == "precious"
        assert set(tmp_path.iterdir()) == before
        assert not result.stdout
        (message,) = result.stderr.splitlines()
        return message

    return refusal


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("", "", "data: the file is empty"),
        (GOOD + "1,a,2\n" * 5, "", "line 22 has 3 cells"),
        (GOOD + "1,a,2\n", "--certificate margin", "line 22 does not have 2 cells"),
        (GOOD + '"1,234",a\n', "", "--decimal"),
        (GOOD, "--separator ab", "--separator takes one character"),
        (GOOD, "--encoding hex", "--encoding 'hex' is unknown"),
        (GOOD, "--header 99", "no row with names begins on line 99"),
        (GOOD.replace("b", "a"), "", "only one class, 'a'"),
        (GOOD, "--target z", "no column is named 'z'. The columns are 'x', 'y'"),
        ("x,x,y\n1,2,a\n", "", "'x' to columns 1 and 2"),
        ("x^y\n1^a\n2^b\n", "", "give their separator with --separator"),
        ("x,y\n1,\n2,NaN\n", "", "no row has a value for the target"),
        ("x,y\n1,a\n2,b\n", "", "too small"),
        ("x,y\n" + "1,a\n1,b\n" * 9, "", "No column is of use"),
        ("x,y\n" + "".join(f"1,n{row}\n" for row in range(50)), "", "too many to be classes"),
        (AGES, "", "Pass --task classification or"),
        (GOOD, "--model svr", "line 2, column 'y': regression needs a number"),
        ("1 1:2\n-1 1:nan\n", "", "line 2: '1:nan'"),
        ("1 1:2\n-1 1:3\n", "--target y", "omit --target"),
        (GOOD, "--set C", "NAME=VALUE"),
        (GOOD, "--set c=1", "SVC has no setting 'c'"),
        (GOOD, "--set C=-1", "'C' parameter"),
        (GOOD, "--set C=1 --set C=2", "twice"),
        (GOOD, "--set max_time=1", "use --max-time"),
        (GOOD, "--set kernel=precomputed", "precomputed"),
        (GOOD, "--confidence 95", "--confidence must lie between 0 and 1"),
        (GOOD, "--tolerance nan", "--tolerance must be"),
        (GOOD, "--tolerance 1 --miss-rate 0.1", "not both"),
        (GOOD, "--model svc --tolerance 1", "is a classifier"),
        (GOOD, "--max-time 0", "--max-time must be"),
        (GOOD, "-o data", "would replace the input"),
        # The data is faulty too, so these show that the output is checked first.
        ("", "-o nowhere/model", "cannot write there"),
        ("", "-o .", "is a folder"),
    ],
)
def test_fit(refusal, tmp_path, text, flags, message):
    (tmp_path / "data").write_text(text)
    assert message in refusal("fit", "data", "-o", "out", *flags.split())


def test_files_that_do_not_exist(refusal, files):
    assert "absent: No such file" in refusal("fit", "absent", "-o", "out")
    assert "absent: No such file" in refusal("predict", "absent", files / "kind-fresh.csv")


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("rain,sun\n1,2\n", "", "lacks: 'soil', 'age'"),
        ("a,b\n1,2\n", "", "The file has 'a', 'b'"),
        ("rain,sun,soil,age\n" + "clay,1,2,3\n" * 3, "", "needs numbers in column 'rain'"),
        ("rain;sun;soil;age\n1;1,234;clay;3\n", "", "line 2, column 'sun'"),
        ("1 1:2\n", "", "this is LIBSVM text"),
        ("rain,sun,soil,age\n1,2,clay,3\n", "--keep id", "no column is named 'id'"),
        ("rain,sun,soil,age,prediction\n1,2,clay,3,4\n", "--keep prediction", "its own column"),
        ("rain,sun,soil,age\n1,2,clay,3\n", "-o data", "would replace the input"),
    ],
)
def test_predict(refusal, files, tmp_path, text, flags, message):
    (tmp_path / "data").write_text(text)
    assert message in refusal("predict", files / "kind.model", "data", "-o", "out", *flags.split())


def test_requests_that_do_not_suit_the_model(refusal, files):
    kind, size = files / "kind.model", files / "size.model"
    assert "no probabilities" in refusal("predict", size, files / "size-fresh.csv", "--proba")
    assert "target column, 'kind'" in refusal("certify", kind, files / "size-fresh.csv")
    assert "this very file" in refusal("certify", kind, files / "kind-train.csv")
    assert "regression" in refusal("certify", kind, files / "kind-fresh.csv", "--tolerance", 1)


def test_bad_model_files(refusal, files, tmp_path):
    data = files / "kind-fresh.csv"
    (tmp_path / "cut").write_bytes((files / "kind.model").read_bytes()[:-5])
    sm.save(sm.load(files / "kind.model").model[-1], tmp_path / "bare")
    assert "the file is a model" in refusal("predict", files / "kind.model", "bare")
    assert "truncated" in refusal("predict", "cut", data, "-o", "out")
    assert "saved from Python" in refusal("predict", "bare", data, "-o", "out")
    assert "not a softmargin model" in refusal("certify", data, data)
