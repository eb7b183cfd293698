"""The docs' `python` blocks run, a page at a time. Blocks that need a CUDA GPU are marked `py`."""

import importlib
import inspect
import pkgutil
import re

import pytest

import prismo
import prismo.namespaces

import further_names
import suite
from support import ROOT, namespace_or_skip, run_python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXT = {page: page.read_text(encoding="utf-8") for page in PAGES}


def code(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", TEXT[page], re.DOTALL))


@pytest.mark.parametrize("page", [p for p in PAGES if "```python" in TEXT[p]], ids=lambda p: p.name)
def test_the_code_runs(page, tmp_path):
    namespace_or_skip("mlx")
    (tmp_path / "page.py").write_text(code(page), encoding="utf-8")
    done = run_python("page.py", cwd=tmp_path, check=False)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("page", "outcome"),
    [("testing.md", "9 passed, 1 skipped, 1 xfailed"), ("porting.md", "2 passed, 1 skipped")],
)
def test_the_tests_that_the_docs_show_pass(tmp_path, page, outcome):
    namespace_or_skip("mlx")
    namespace_or_skip("dask")
    (tmp_path / "test_page.py").write_text(code(ROOT / "docs" / page), encoding="utf-8")
    options = ("--strict-markers", "--prismo-targets=numpy,strict,mlx")
    done = run_python("-m", "pytest", *options, cwd=tmp_path, check=False)
    assert (done.returncode, outcome in done.stdout) == (0, True), done.stdout


def test_the_workflows_take_the_suite_at_its_pinned_commits():
    ours = (ROOT / ".github" / "workflows" / "ci.yml").read_text(encoding="utf-8")
    for text in (ours, (ROOT / "docs" / "examples" / "workflow.yml").read_text(encoding="utf-8")):
        assert re.findall(r"ref: (\w+)", text) == [suite.COMMIT, suite.STANDARD_COMMIT]


@pytest.mark.parametrize("page", [p for p in PAGES if ".md" in TEXT[p]], ids=lambda p: p.name)
def test_links_lead_to_a_page_and_a_heading(page):
    for name, anchor in re.findall(r"\]\(([\w/]+\.md)(?:#([\w-]+))?\)", TEXT[page]):
        headings = re.findall(r"^#+ (.+)", TEXT[page.parent / name], re.MULTILINE)
        assert not anchor or anchor in [
            re.sub("['.]", "", h.lower()).replace(" ", "-") for h in headings
        ]


def public(modules):
    return [module.name for module in modules if not module.name.startswith("_")]


@pytest.mark.parametrize(
    "name", ["prismo", *(f"prismo.{n}" for n in public(pkgutil.iter_modules(prismo.__path__)))]
)
def test_the_reference_has_every_public_name_with_its_signature(name):
    module = importlib.import_module(name)
    section = TEXT[ROOT / "docs" / "api.md"].split(f"\n## {name}\n")[1].split("\n## ")[0]
    rows = dict(re.findall(r"^\| `(\w+)(\(.*?\))?` \|", section, re.MULTILINE))
    if module is prismo.namespaces:
        assert sorted(rows) == public(pkgutil.iter_modules(module.__path__))
        return
    assert sorted(rows) == sorted(module.__all__)
    for member, shown in rows.items():
        if shown or inspect.isfunction(getattr(module, member)):
            parameters = inspect.signature(getattr(module, member)).parameters.values()
            bare = [parameter.replace(annotation=parameter.empty) for parameter in parameters]
            assert shown == str(inspect.Signature(bare)), member


def test_the_reference_lists_the_names_beyond_the_standard():
    namespace_or_skip("mlx")
    assert further_names.table() in TEXT[ROOT / "docs" / "api.md"], (
        "see tests/helpers/further_names.py"
    )
