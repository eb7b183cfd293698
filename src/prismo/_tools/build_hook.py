"""Hatchling runs this as it makes a wheel, so that no first call of a user's waits for a compiler.

The wheel still suits any machine, since a library is used only on the kind that it was built for.
"""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Prebuilding(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        source, folder = Path(self.root, "src"), Path("prismo", "_native", "built")
        command = [sys.executable, "-B", "-m", "prismo._tools.prebuild"]
        path = os.pathsep.join([str(source), *filter(None, [os.environ.get("PYTHONPATH")])])
        done = subprocess.run(
            command, env=os.environ | {"PYTHONPATH": path}, stdout=subprocess.PIPE, text=True
        )
        for name in done.stdout.split() if version != "editable" else ():
            for file in (folder / name, (folder / name).with_suffix(".sha256")):
                build_data["force_include"][str(source / file)] = str(file)
