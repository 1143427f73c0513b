"""Runs the benchmarks: each bench_NAME.py in this folder, with its function run(bench).

Every figure is a ratio within one run, because absolute times say little about another machine.
"""

from __future__ import annotations

import argparse
import importlib
import tempfile
from pathlib import Path

from harness import Bench, Unavailable


def main() -> None:
    known = sorted(path.stem[len("bench_") :] for path in Path(__file__).parent.glob("bench_*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(known)}")
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--rounds", type=int, default=9, help="to take the median of")
    options = parser.parse_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"there is no benchmark {unknown.pop()}")

    with tempfile.TemporaryDirectory(prefix="cairn-bench-") as work:
        bench = Bench(options.build.resolve(), Path(work), options.rounds)
        for name in options.names or known:
            module = importlib.import_module(f"bench_{name}")
            print(f"\n{name}: {module.__doc__}", flush=True)
            try:
                module.run(bench)
            except Unavailable as lack:
                print(f"  left out: {lack}")
        print(f"\nTargets missed: {', '.join(bench.missed) or 'none'}")


if __name__ == "__main__":
    main()
