"""Writes a folder of first inputs for each fuzz target, under the current one."""

import json
import re
import struct
import subprocess
import sys
import zlib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]


def forest() -> bytes:
    names = re.findall(r"\bX\((\w+)\)", (ROOT / "lib/gpu/schedule/features.h").read_text())
    header = b"normtree" + struct.pack("<HHHhh16s", 1, len(names), 2, 100, 200, b"sm_90")
    header += struct.pack("<I", zlib.crc32(",".join(names).encode()))
    tree = struct.pack("<H" + "BhH" * 3, 3, 1, 0, 2, 0, 50, 0, 0, 90, 0)
    return header + struct.pack("<hh", -999, 999) * len(names) + tree * 2


def files(pattern: str) -> list[bytes]:
    return [path.read_bytes() for path in sorted(ROOT.glob(pattern))]


def editing(text: str, column: int) -> bytes:
    """The messages of a session with one file, one a line."""
    file = {"uri": "file:///a"}
    place = {"textDocument": file, "position": {"line": 1, "character": column}}
    messages = [
        ("didOpen", {"textDocument": file | {"text": text}}),
        ("hover", place),
        ("definition", place),
        ("didChange", {"textDocument": file, "contentChanges": [{"text": ""}, {"text": text}]}),
        ("publishDiagnostics", file | {"diagnostics": [place]}),
    ]
    lines = [{"id": 1, "method": f"textDocument/{name}", "params": p} for name, p in messages]
    return "\n".join(map(json.dumps, lines)).encode()


BUNDLES = files("test/runtime/Inputs/*.bundle") + files("test/compatibility/Inputs/**/*.records")
BUNDLES += files("test/compatibility/Inputs/*/*.bundle")
TEMPLATE = "norm.parameter W = [4, 8]\ntensor<${W}x${128 * W}xf32> {}"
SEEDS = {
    "literal": [b"2.5", b"[[1, 2], [3, nan]]", b"[-inf*40, 0]", b"[[0:32]*4]", b"[0xff, -1]"],
    "signature": [
        b"(x: bf16[M, N], w: bf16[N], e: f32) -> (y: bf16[M, N] in x, s: f32[M, N / 128])\n"
        b"stride(x, 0) % 8 == 0 && cdiv(M, 4) <= 65535 || !contiguous(w)",
        b"(x: i8[A, 4 * A], n: i64) -> (t: f64[], u: i1[n + size(x, 1)])\n"
        b"max(-n, min(x, workspace)) * (e - 1) != 0",
    ],
    "schedule": [
        b"kind=resident,threads=128,rows=1,vector=8,unroll=4",
        b"kind=split,split=4,blocks=264,stages=2;kind=cluster,cluster=2,occupancy=2,waves_per_eu=1",
        b"form=phased,kind=looped,box=8,local_stages=2,warps=4;form=joined,kind=grid,held=16",
    ],
    "bundle": BUNDLES,
    "cache": [*BUNDLES, b"0\n1\n1\nf\n(x: i32[N]) -> (y: i32[N])\nA=2\nN % 8 == 0"],
    "forest": [forest(), *files("test/compatibility/Inputs/**/*.forest")],
    "source": [
        b"norm.parameter SIDE = [64, 32]\nnorm.parameter W = [4, 8] // warps\n"
        b'norm.constraint SIDE >= 8 * W\nf("a\\"") -> tensor<${SIDE}x${2 * W}xf32> {[]}\nW=8',
        b"\xef\xbb\xbfmodule {}\r\n",
    ],
    "lsp": [
        editing(TEMPLATE, 9),
        editing(TEMPLATE, 28),
        editing(TEMPLATE, 2**63 - 1),
        editing("norm.parameter W = []\n${V}", 2),
        b'Content-Length: 8\r\nContent-Type: text\r\n\r\n{"id":1}',
    ],
    "npy": [],
}

for target, seeds in SEEDS.items():
    Path(target).mkdir(exist_ok=True)
    for number, seed in enumerate(seeds):
        Path(target, f"seed-{number}").write_bytes(seed)
for script in ("make_npy.py", "make_arrays.py"):
    subprocess.run([sys.executable, ROOT / "test/tools/Inputs" / script], cwd="npy", check=True)
