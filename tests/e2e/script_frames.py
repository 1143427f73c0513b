"""Reads a recording's frames with their files, lines and kinds, for the tests of runtimes."""

from collections import Counter, namedtuple

import firefox_profile
from support import Stacks, cairn

Frame = namedtuple("Frame", "name file line is_script is_relevant")


def frames_of(recording):
    """The weight of each stack, as a tuple of Frames from the root."""
    path = recording.path.with_suffix(".json.gz")
    cairn("export", "--format", "firefox", "-o", path, recording.path)
    profile = firefox_profile.load(path)
    shared = profile["shared"]
    strings, functions, frames = shared["stringArray"], shared["funcTable"], shared["frameTable"]

    def frame_at(row):
        function = frames["func"][row]
        source = functions["source"][function]
        return Frame(
            strings[functions["name"][function]],
            None if source is None else strings[shared["sources"]["filename"][source]],
            frames["line"][row],
            functions["isJS"][function],
            functions["relevantForJS"][function],
        )

    paths = []
    table = shared["stackTable"]
    for row, offset in zip(table["frame"], table["prefixOffset"]):
        paths.append((paths[-offset] if offset else ()) + (frame_at(row),))
    stacks = Counter()
    for thread in profile["threads"]:
        for row, weight in zip(thread["samples"]["stack"], thread["samples"]["weight"]):
            stacks[paths[row]] += weight
    return stacks


def script_view(stacks):
    view = Counter()
    for frames, weight in stacks.items():
        view[tuple(f.name for f in frames if f.is_script or f.is_relevant)] += weight
    return Stacks(view)
