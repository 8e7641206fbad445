"""The layout of the package. The order of its floors is checked by `lint-imports`."""

import ast
import graphlib
import pickle
from collections import Counter
from pathlib import Path

import grimp
import pytest

import softmargin as sm

ROOT = Path(sm.__file__).parent
FILES = sorted(path.relative_to(ROOT) for path in ROOT.rglob("*.py"))


def test_no_modules_import_each_other():
    """Imports inside functions count too. import-linter can only check this for whole folders."""
    graph = grimp.build_graph("softmargin", exclude_type_checking_imports=True, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(FILES)


def test_no_folder_but_bounds_has_over_16_modules():
    sizes = Counter(path.parent.as_posix() for path in FILES if path.stem != "__init__")
    assert {folder for folder, size in sizes.items() if size > 16} <= {"bounds"}


def imported_names(path):
    for node in ast.walk(ast.parse((ROOT / path).read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_private_scikit_learn_names_are_imported_in_one_module():
    importers = {
        path.as_posix()
        for path in FILES
        for name in imported_names(path)
        if name.startswith("sklearn.") and "._" in name and not name.endswith("__")
    }
    assert importers == {"_runtime/sklearn_private.py"}


@pytest.mark.parametrize("module", [sm, sm.bounds, sm.kernels], ids=lambda module: module.__name__)
def test_public_classes_pickle_under_their_public_module(module):
    classes = [each for name in module.__all__ if isinstance(each := getattr(module, name), type)]
    assert {each.__module__ for each in classes} == {module.__name__}
    assert pickle.loads(pickled := pickle.dumps(classes)) == classes
    assert b"._" not in pickled
