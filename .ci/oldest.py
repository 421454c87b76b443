"""Prints each dependency in pyproject.toml, pinned to the lowest version that it allows."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
extras = project["optional-dependencies"]
for requirement in [*project["dependencies"], *extras["tables"], *extras["plot"]]:
    print(requirement.replace(">=", "=="))
