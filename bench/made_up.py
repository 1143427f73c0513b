"""Makes up large recordings."""

from __future__ import annotations

import importlib
import random
import sys
from pathlib import Path

from harness import ROOT

SAMPLES = 1_000_000
STACKS = 200_000
FUNCTIONS = 5_000
RECORDS_PER_CHUNK = 10_000


def make_up_recording(path: Path, millions: int = 1) -> None:
    """Each stack adds up to three frames to an earlier one, which makes them about 25 deep."""
    sys.path.append(str(ROOT / "tests" / "e2e"))
    layout = importlib.import_module("recording_format")
    made, chance = layout.Recording(), random.Random(1)
    frames = [made.location(f"module::function_{i}") * 8 + layout.CFI for i in range(FUNCTIONS)]
    leaves: list[int] = []
    for i in range(STACKS):
        if i % RECORDS_PER_CHUNK == 0:
            made.end_chunk()
        added = chance.choices(frames, k=chance.randint(1, 3))
        distance = made.node_count - chance.choice(leaves) if leaves else 0
        first = made.delta("path", made.node_count)
        made.add(layout.PATH, first, distance, layout.COMPLETE, len(added), *added)
        made.node_count += len(added)
        leaves.append(made.node_count - 1)
    made.end_chunk()

    # Only the first sample of a chunk tells its time, so each million can repeat the others.
    tails: list[bytes] = []
    for _ in range(SAMPLES // RECORDS_PER_CHUNK):
        for leaf in chance.choices(leaves, k=RECORDS_PER_CHUNK - 1):
            step_ns = chance.randrange(layout.MS // 2, layout.MS * 7 // 5)
            made.add(layout.SAMPLE, layout.leb128(step_ns, signed=True), 0, leaf, 1)
        tails.append(bytes(made.records))
        made.records.clear()
    for i, tail in enumerate(tails * millions):
        time_ns = i * RECORDS_PER_CHUNK * layout.MS
        made.add(layout.SAMPLE, made.delta("time", time_ns), 0, leaves[0], 1)
        made.records += tail
        made.end_chunk()
    made.save(path)
