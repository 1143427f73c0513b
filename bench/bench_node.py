"""the time that sampling at 1,000 Hz adds to the TypeScript compiler in Node"""

from __future__ import annotations

from harness import TOOLS, WORKLOADS, Bench, Command, require_program


def run(bench: Bench) -> None:
    node = require_program(str(TOOLS / "node-24/bin/node"))
    library = TOOLS / "js-lint/node_modules/typescript/lib"
    arguments: Command = [WORKLOADS / "transpile.js", library]
    bench.show_added_time([node, *arguments], {"node --cpu-prof": [node, "--cpu-prof", *arguments]})
