"""``python -m prismo``."""

from ._tools.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
