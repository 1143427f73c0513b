"""Decodes an OTLP request on standard input with its makers' code, checks it, and prints JSON.

That code checks no index, so this checks them all. It runs under the Python that has the package.
"""

import json
import sys

from opentelemetry.proto.collector.profiles.v1development.profiles_service_pb2 import (
    ExportProfilesServiceRequest,
)

body = sys.stdin.buffer.read()
request = ExportProfilesServiceRequest.FromString(body)
request.DiscardUnknownFields()
assert request.ByteSize() == len(body), "it has fields that the protocol does not know"
tables = request.dictionary
used = set()


def entry(name, index):
    table = getattr(tables, f"{name}_table")
    assert 0 <= index < len(table), (name, index)
    used.add((name, index))
    return table[index]


def value_of(value):
    return getattr(value, value.WhichOneof("value"))


def attributes(indexes):
    rows = [entry("attribute", index) for index in indexes]
    found = {entry("string", row.key_strindex): value_of(row.value) for row in rows}
    assert len(found) == len(rows)
    return found


def frames(index):
    assert index
    location = entry("location", index)
    mapping = entry("mapping", location.mapping_index)
    assert mapping.memory_start <= location.address <= mapping.memory_limit
    for line in location.lines:
        assert line.function_index
        function = entry("function", line.function_index)
        yield {
            "name": entry("string", function.name_strindex),
            "file": entry("string", function.filename_strindex),
            "line": line.line,
            "module": entry("string", mapping.filename_strindex),
            **attributes(location.attribute_indices),
            **attributes(mapping.attribute_indices),
        }


def describe(resource, profile, sample):
    kinds = profile.sample_type, profile.period_type
    (count,) = sample.values
    entry("link", sample.link_index)
    locations = entry("stack", sample.stack_index).location_indices
    return {
        "types": [entry("string", i) for k in kinds for i in (k.type_strindex, k.unit_strindex)],
        "count": count,
        "period_ns": profile.period,
        "time_ns": profile.time_unix_nano,
        "duration_ns": profile.duration_nano,
        "frames": [frame for index in locations for frame in frames(index)][::-1],
        **{pair.key: value_of(pair.value) for pair in resource.attributes},
        **attributes(sample.attribute_indices),
    }


samples = [
    describe(group.resource, profile, sample)
    for group in request.resource_profiles
    for scope in group.scope_profiles
    for profile in scope.profiles
    for sample in profile.samples
]
for name in ["mapping", "location", "function", "link", "string", "attribute", "stack"]:
    table = getattr(tables, f"{name}_table")
    assert not (
        table[0] if name == "string" else table[0].ByteSize()
    ), f"the first {name} is not empty"
    assert all((name, index) in used for index in range(1, len(table))), f"an unused {name}"
json.dump(samples, sys.stdout)
