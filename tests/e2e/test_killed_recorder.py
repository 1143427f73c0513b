"""The recorder is killed at seeded random moments. CAIRN_TEST_KILLS=200 gives the long run."""

import os
import random
import time
from pathlib import Path

import pytest

from support import ALL_ENGINES, Recording, cairn, record_command, started

ROUNDS = int(os.environ.get("CAIRN_TEST_KILLS", "2"))


def seconds_held_up(pid):
    """How long a process has waited for a processor, which a loaded machine adds to its delay."""
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[1]) / 1e9


@pytest.mark.parametrize("seed", range(ROUNDS))
@pytest.mark.parametrize("engine", ALL_ENGINES)
def test_the_target_and_the_recording_survive(work, program, engine, seed):
    chance = random.Random(f"{engine} {seed}")
    delay = chance.uniform(0, 0.1) if seed % 2 else chance.uniform(1, 1.6)
    options = ["--rate", "4000", "--mode", chance.choice(["cpu", "wall"])]
    line = [*record_command(work, engine), *options, "--", program("undisturbed.c"), "until_told"]
    with started(line, cwd=work) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        time.sleep(delay)
        due = delay - 1 - seconds_held_up(recorder.pid)
        recorder.kill()
        # Only a target whose threads and children have all run to their end prints its times.
        output, complaints = recorder.communicate()
        assert len(output.split()) == 2 and not complaints, complaints

    # The file gets its name only once the recorder has learned that the command could be run.
    recording = Recording(work / "profile.cairn")
    if recording.path.exists():
        cairn("report", cwd=work)
    if due > 0:
        assert recording.report("--from", f"{due:.3f}")["samples"] > 0
