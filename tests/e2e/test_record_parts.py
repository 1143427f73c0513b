"""The parts of the eBPF program that are loaded only when they turn out to be needed."""

import re
import shutil

from support import record, run

SPIN = """
import time
def spin():
    while time.process_time() < 0.7:
        sum(range(1000))
spin()
"""

# A signal's frame is no plain step.
IN_A_HANDLER = """
#include <signal.h>
#include <time.h>
static void spin(int unused) {
    while (clock() < CLOCKS_PER_SEC) for (volatile int i = 0; i < 99999;) i++;
}
int main(void) { signal(SIGUSR1, spin); return raise(SIGUSR1); }
"""


def test_a_runtime_that_nothing_hints_at_has_names(work):
    shutil.copy("/usr/bin/python3", work / "interpreter")
    (work / "script").write_text(SPIN)
    stacks = record(work, ["./interpreter", "script"], "bpf").stacks()
    assert stacks.share("<module>", "spin") > 0.5


def test_the_kernel_comes_to_take_rare_steps_itself(work):
    (work / "handler.c").write_text(IN_A_HANDLER)
    run(["gcc", "-O2", "handler.c", "-o", "handler"], cwd=work)
    recording = record(work, ["./handler"], "bpf", ["-v"])
    recording.stacks().assert_chain("__libc_start_main", "spin")
    copies, samples = re.findall(r"(\d+) of (\d+) samples needed", recording.result.stderr)[0]
    assert int(copies) < int(samples) / 2
