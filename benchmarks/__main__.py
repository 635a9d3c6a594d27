"""Run benchmarks by name. With --publish, write each one's page in docs/benchmarks/."""

import argparse
import os
import platform
from importlib import import_module

from threadpoolctl import threadpool_info

from .common import ROOT

PAGE_DIRECTORY = ROOT / "docs" / "benchmarks"


def main() -> None:
    names = sorted(path.stem.removeprefix("bench_") for path in ROOT.glob("benchmarks/bench_*.py"))
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(names)}; by default all")
    parser.add_argument("--publish", action="store_true")
    arguments = parser.parse_args()
    for name in arguments.names or names:
        module = import_module(f"benchmarks.bench_{name}")
        sections = [f"# {module.TITLE}\n", describe_environment(name)]
        for result in module.run_benchmarks():
            sections.append(result.format_markdown())
            print(sections[-1], flush=True)
        if arguments.publish:
            (PAGE_DIRECTORY / f"{name}.md").write_text("\n".join(sections), encoding="utf-8")


def describe_environment(name: str) -> str:
    machine = f"{os.cpu_count()} {platform.machine()} cores, {platform.system()}"
    thread_count = max(pool["num_threads"] for pool in threadpool_info())
    return (
        f"*`python -m benchmarks {name}`, on {machine}, Python {platform.python_version()}, "
        f"with {thread_count} BLAS thread{'s' * (thread_count > 1)}.*\n"
    )


main()
