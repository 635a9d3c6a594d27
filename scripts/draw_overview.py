"""Draw docs/overview.png, the first figure of the demo report."""

import shutil
import tempfile
from pathlib import Path

import kinetract as kt

with tempfile.TemporaryDirectory() as output_directory:
    kt.workflows.demo_report(kt.workflows.demo()).write_figures(output_directory, format="png")
    shutil.copy(Path(output_directory, "overview.png"), Path(__file__).parents[1] / "docs")
