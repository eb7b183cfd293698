"""Python runs this as it starts, once `tests/simulate` has put its folder on the path."""

import sys
from importlib import util
from pathlib import Path

# By its location, since the rest of tests/ must not become importable in every program.
_spec = util.spec_from_file_location("simulated_cuda", Path(__file__).parents[1] / "__init__.py")
sys.modules[_spec.name] = _package = util.module_from_spec(_spec)
_spec.loader.exec_module(_package)
_package.switch_on()
