"""From the code that Python has compiled to the code that is run."""

import ast
import warnings
from types import CodeType
from typing import Any

FILES: set[str] = set()
"""Those of the user's code."""
dialect: Any = None
"""On a device, what compiles the user's code so that it sees that device's `numpy`."""


def prepared(code: CodeType, text: str) -> CodeType:
    """For a whole file."""
    FILES.add(code.co_filename)
    if dialect is None:
        return code
    with warnings.catch_warnings(action="ignore"):
        return dialect.compiled(ast.parse(text), code.co_filename)  # type: ignore[no-any-return]
