"""how many stacks of `dart format` over the SDK's libraries are complete, and need a copy"""

from __future__ import annotations

from harness import TOOLS, Bench, Unavailable, Word


def run(bench: Bench) -> None:
    sdk = TOOLS / "dart"
    if not sdk.exists():
        raise Unavailable("the Dart SDK is not installed: run scripts/install-test-tools")
    command: list[Word] = [sdk / "bin" / "dart", "--suppress-analytics", "format", "-o", "none"]
    libraries = [sdk / "lib" / name for name in ("async", "core", "html", "io", "typed_data")]
    for engine in bench.engines():
        bench.show_whole_stacks("dart format", engine, [*command, *libraries])
