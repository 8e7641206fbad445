"""Print pip constraints that hold each of our users' dependencies to its declared floor."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
extras = project["optional-dependencies"]
for requirement in project["dependencies"] + extras["dask"] + extras["onnx"]:
    print(re.sub(r"(\[.*\])?>=", "==", requirement))
