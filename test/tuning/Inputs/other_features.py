"""Rewrites a model as compilers with other features would have: MODEL MOVED RENAMED."""

import struct
import sys
import zlib
from pathlib import Path

data = Path(sys.argv[1]).read_bytes()[:-4]
version, count, trees, *margins, target, length = struct.unpack_from("<HHHhh16sI", data, 8)
at = 38


def take(size: int) -> bytes:
    global at
    at += size
    return data[at - size : at]


assert version == 2
names = take(length).decode().split(",")
bounds = {name: take(4) for name in names}
family = [names[i] for i in take(take(1)[0])]
families = take(2)
families += take(int.from_bytes(families, "little") * len(family) * 2)
forest = [
    list(struct.iter_unpack("<BhH", take(5 * int.from_bytes(take(2), "little"))))
    for _ in range(trees)
]


def write(path: str, order: list[str], renamed: str | None = None) -> None:
    joined = ",".join("gone" if name == renamed else name for name in order).encode()
    out = b"normtree" + struct.pack(
        "<HHHhh16sI", 2, len(order), trees, *margins, target, len(joined)
    )
    out += joined + b"".join(bounds.get(name, bytes(4)) for name in order)
    out += bytes([len(family), *map(order.index, family)]) + families
    for tree in forest:
        out += struct.pack("<H", len(tree))
        for feature, value, right in tree:
            out += struct.pack("<BhH", order.index(names[feature]) if right else 0, value, right)
    Path(path).write_bytes(out + struct.pack("<I", zlib.crc32(out)))


used = {names[feature] for tree in forest for feature, _, right in tree if right} | set(family)
assert len(used) < count
write(sys.argv[2], ["gone", *(name for name in reversed(names) if name in used)])
write(sys.argv[3], names, renamed="lane_use")
