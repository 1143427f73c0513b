"""how many stacks of `gofmt` over Go's own sources are complete, and need a copy"""

from __future__ import annotations

from harness import TOOLS, Bench, require_program

PACKAGES = ("crypto", "go/types", "net", "runtime")


def run(bench: Bench) -> None:
    root = TOOLS / "go-1.26/go"
    gofmt = require_program(str(root / "bin/gofmt"))
    sources = [
        path
        for package in PACKAGES
        for path in sorted((root / "src" / package).rglob("*.go"))
        if "testdata" not in path.parts  # Some of those are wrong on purpose.
    ]
    for engine in bench.engines():
        # The program is static, and so it is traced instead.
        working = "ptrace" if engine == "signal" else engine
        bench.show_whole_stacks("gofmt", working, [gofmt, "-l", *sources])
