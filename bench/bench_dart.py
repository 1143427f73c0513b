"""how many stacks of `dart format` over the SDK's libraries are complete, and need a copy"""

from __future__ import annotations

import json
import re

from harness import TOOLS, Bench, Unavailable, Word

LEAST_COMPLETE_PERCENT = 99


def run(bench: Bench) -> None:
    sdk = TOOLS / "dart"
    if not sdk.exists():
        raise Unavailable("the Dart SDK is not installed: run scripts/install-test-tools")
    command: list[Word] = [sdk / "bin" / "dart", "--suppress-analytics", "format", "-o", "none"]
    libraries = [sdk / "lib" / name for name in ("async", "core", "html", "io", "typed_data")]
    for engine in bench.engines():
        log = bench.run([*bench.record(engine, "-v"), *command, *libraries]).stderr
        report = json.loads(bench.run([bench.cairn, "report", "--json", "bench.cairn"]).stdout)
        stacks = report["stacks"]
        walked = stacks["complete"] + stacks["truncated"] + stacks["broken"]
        percent = 100 * stacks["complete"] / walked
        copies = int(re.findall(r"(\d+) of \d+ samples needed a copy", log)[0])
        figure = f"{percent:.1f}% complete, {100 * copies / walked:.1f}% copied"
        bench.show(engine, figure, f"{LEAST_COMPLETE_PERCENT}%", percent >= LEAST_COMPLETE_PERCENT)
