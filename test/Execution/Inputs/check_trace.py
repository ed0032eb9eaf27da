"""check_trace.py TRACE PERFETTO SVG: for a 256 x 512 x 512 matmul on two SMs."""

import itertools
import json
import sys
from pathlib import Path
from xml.etree import ElementTree

trace, perfetto = (json.loads(Path(path).read_text()) for path in sys.argv[1:3])
for role, (sm, m) in itertools.product(("load", "multiply"), enumerate((0, 128))):
    items = [item for item in trace["items"] if (item["role"], item["sm"]) == (role, sm)]
    assert [item["item"] for item in items] == [f"m = {m}, n = {n}, k = 0 to 512" for n in (0, 256)]
    assert items[0]["start_ns"] < items[0]["end_ns"] == items[1]["start_ns"] < items[1]["end_ns"]

events = perfetto["traceEvents"]
tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
slices = sorted(tracks[event["tid"]] for event in events if event["ph"] == "X")
assert slices == ["load"] * 4 + ["multiply"] * 4 + ["predicted"] * 4

picture = list(ElementTree.parse(sys.argv[3]).getroot())
assert 'Measured items of role "multiply"' in [element.text for element in picture]
# The frame, and the four items.
assert sum(float(e.get("x")) >= 1000 for e in picture if e.tag.endswith("rect")) == 5
