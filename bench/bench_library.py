"""the cost of libcairn's calls"""

from __future__ import annotations

from harness import ROOT, Bench, parse_figures


def run(bench: Bench) -> None:
    linking = [f"-L{bench.build}", f"-Wl,-rpath,{bench.build}", "-lcairn", "-lunwind"]
    program = bench.compile("library", f"-I{ROOT / 'include'}", *linking)
    ns = parse_figures(bench.run([program]).stdout)

    def compare(title: str, name: str, yardstick: str, most: float) -> None:
        ratio = ns[name] / ns[yardstick]
        figure = f"{ns[name]:.1f} ns, {ratio:.2f} x {yardstick}"
        bench.show(title, figure, f"{most} x", ratio <= most)

    bench.show("clock_gettime", f"{ns['clock_gettime']:.1f} ns")
    compare("label push and pop", "label", "clock_gettime", 0.25)
    compare("scoped label", "scoped_label", "clock_gettime", 0.25)
    compare("marker with a text", "marker", "clock_gettime", 3)
    compare("marker while stopped", "marker_stopped", "label", 1)

    ours, theirs = ns["cairn_backtrace"], ns["unw_backtrace"]
    bench.show(f"unw_backtrace, {ns['frames']:.0f} frames", f"{theirs:.0f} ns")
    figure = f"{ours:.0f} ns, {theirs / ours:.2f} x as fast"
    bench.show("cairn_backtrace", figure, "1.5 x", theirs / ours >= 1.5)
    is_same = bool(ns["same_frames"])
    bench.show("its frames", "the same" if is_same else "different", "libunwind's", is_same)
