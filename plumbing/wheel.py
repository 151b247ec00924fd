"""The step of `pip install .` that turns a clone into the package `fewshot_nlg`. pyproject.toml names it."""

import runpy
import shutil
from pathlib import Path

from setuptools.command.build_py import build_py


class Build(build_py):
    def run(self) -> None:
        if self.editable_mode:
            raise SystemExit("error: fewshot-nlg has no editable install. Leave out -e, or run the clone's own files")
        package = Path(self.build_lib, "fewshot_nlg")
        shutil.rmtree(package, ignore_errors=True)  # or what an earlier build left would be installed too
        super().run()

        # The root of a clone is the paper alone, so the package's own three files wait in plumbing/installed.
        for path in list(package.glob("plumbing/installed/*.py")):
            path.replace(package / path.name)

        # The built copy of prefix.py, which sees only our modules beside it. A clone may hold a user's too.
        prefixed = runpy.run_path(f"{package}/plumbing/prefix.py")["prefixed"]
        for path in package.rglob("*.py"):
            path.write_text(prefixed(path.read_text("utf-8")), "utf-8")
