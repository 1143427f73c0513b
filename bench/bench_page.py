"""how soon the HTML page of a million samples can be used"""

from __future__ import annotations

import importlib
import statistics
import sys
import time

from harness import ROOT, Bench, Unavailable, require_program
from made_up import SAMPLES, make_up_recording

TARGET_MS = 2000

# Calls back with the milliseconds since the start of loading, or since it has pressed a key.
UNTIL_PAINTED = """
const [key, done] = arguments;
const start = key ? performance.now() : 0;
if (key === "/") {
    document.getElementById("search").value = "function_1";
    document.getElementById("search").dispatchEvent(new Event("input"));
} else if (key) dispatchEvent(new KeyboardEvent("keydown", { key }));
(function wait() {
    const isReady = document.body.classList.contains("ready");
    requestAnimationFrame(isReady ? () => setTimeout(() => done(performance.now() - start)) : wait);
})();
"""


def run(bench: Bench) -> None:
    require_program("chromedriver")
    sys.path.append(str(ROOT / "tests" / "e2e"))
    try:
        browser = importlib.import_module("browser")
    except ImportError as error:
        raise Unavailable("python3-selenium is not installed") from error

    page = bench.work / "million.html"
    make_up_recording(bench.work / "million.cairn")
    start = time.monotonic()
    bench.run([bench.cairn, "export", "million.cairn", "-o", page])
    bench.show("export", f"{time.monotonic() - start:.2f} s, {page.stat().st_size / 1e6:.1f} MB")

    steps = {"first flame graph": "", "invert": "i", "search": "/", "table": "2"}
    times: dict[str, list[float]] = {name: [] for name in steps}
    with browser.chromium() as driver:
        for _ in range(bench.rounds):
            driver.get("about:blank")
            driver.get(page.as_uri())
            for name, key in steps.items():
                times[name].append(driver.execute_async_script(UNTIL_PAINTED, key))
            shown = driver.find_element("id", "selection").text
            if not shown.startswith(f"{SAMPLES:,} samples"):
                raise RuntimeError(f"the page shows '{shown}'")
    for name, values in times.items():
        median = statistics.median(values)
        bench.show(name, f"{median:.0f} ms", f"{TARGET_MS} ms", median <= TARGET_MS)
