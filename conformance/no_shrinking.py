"""A pytest plugin for whole runs: failures are neither minimised nor printed in full.

That changes no verdict, and on a library with many failures minimising would take hours.
"""

import pytest
from hypothesis import Phase, settings

# The suite's own profile inherits from the one that is loaded.
settings.register_profile("no-shrinking", phases=[Phase.explicit, Phase.generate, Phase.target])
settings.load_profile("no-shrinking")


@pytest.hookimpl(tryfirst=True)
def pytest_sessionfinish(session: pytest.Session) -> None:
    # Given on the command line, this would also keep the errors out of the report.
    session.config.option.no_summary = True
