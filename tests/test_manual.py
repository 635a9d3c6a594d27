"""The manual builds, and every example in it, in the README and in a docstring runs."""

import doctest
import inspect
import pkgutil
import re
import shlex
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import kinetract

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
    if EXAMPLE.search(page.read_text(encoding="utf-8"))
]
MODULES = [
    module.name
    for module in pkgutil.walk_packages(kinetract.__path__, "kinetract.")
    if ">>>" in Path(module.module_finder.find_spec(module.name).origin).read_text(encoding="utf-8")
]


def link_data(shared):
    """Put every sample file and directory into the working directory, under its bare name."""
    patterns = ["data/*/formats/*/*", "data/*/formats/*", "data/*/sets/*", "data/*/tidy/*"]
    for pattern in [*patterns, "vocal-tract/reference/scores/*"]:
        for path in sorted(shared.glob(pattern)):
            if not Path(path.name).exists():
                Path(path.name).symlink_to(path)


def run_line(cli, line):
    program, *arguments = shlex.split(line, comments=True)
    assert program == "kinetract", f"fence `{line}` as console or text, since it cannot be run"
    matches = (sorted(Path().glob(item)) if "*" in item else [] for item in arguments)
    pairs = zip(arguments, matches, strict=True)
    cli(*(item for argument, paths in pairs for item in paths or [argument]))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_page_examples_run_in_order(page, cli, shared):
    link_data(shared)
    names = {"__name__": "__main__"}
    for language, code in EXAMPLE.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(compile(code, str(page), "exec"), names)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            if line.strip() and not line.startswith("#"):
                run_line(cli, line)


@pytest.mark.parametrize("name", MODULES)
def test_doctests_pass(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = doctest.testmod(import_module(name), optionflags=doctest.NORMALIZE_WHITESPACE)
    assert result.attempted and not result.failed


def test_manual_builds_without_warnings(tmp_path):
    command = [sys.executable, "-m", "sphinx", "-W", "-q", ROOT / "docs", tmp_path]
    build = subprocess.run(command, capture_output=True, text=True)
    assert build.returncode == 0, build.stderr
    api = (tmp_path / "api.html").read_text(encoding="utf-8")
    public = [name for name in kinetract.__all__ if callable(getattr(kinetract, name))]
    assert [name for name in public if f'id="kinetract.{name}"' not in api] == []


def test_public_signatures_can_be_inspected():
    # An annotation that names a type imported only for type checking would raise NameError.
    packages = [kinetract, *(getattr(kinetract, name) for name in kinetract.__all__)]
    callables = [
        member
        for package in filter(inspect.ismodule, packages)
        for member in (getattr(package, name) for name in package.__all__)
        if inspect.isfunction(member) or "__init__" in getattr(member, "__dict__", ())
    ]
    signatures = [inspect.signature(item) for item in callables if not inspect.ismodule(item)]
    assert len(signatures) > 100
