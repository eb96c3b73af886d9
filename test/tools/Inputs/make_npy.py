"""Writes [[1, 2, 3], [4, 5, 6]] in each form of .npy, and damaged files, to the current folder."""

import struct
from pathlib import Path

VALUES = (1, 2, 3, 4, 5, 6)
CODES = {"f2": "e", "f4": "f", "f8": "d", "i1": "b", "i2": "h", "i4": "i", "i8": "q"}
CODES |= {"u1": "B", "u2": "H", "u4": "I", "u8": "Q", "b1": "?"}


def wrap(header: str, data: bytes, version: int = 1) -> bytes:
    text = header.encode() + b"\n"
    length = struct.pack("<H" if version == 1 else "<I", len(text))
    return b"\x93NUMPY" + bytes([version, 0]) + length + text + data


def npy(
    descr: str = "<f4",
    shape: str = "(2, 3)",
    values: tuple[float, ...] = VALUES,
    fortran: bool = False,
    version: int = 1,
) -> bytes:
    data = struct.pack(f"{descr[0].replace('|', '<')}{len(values)}{CODES[descr[1:]]}", *values)
    header = f"{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': {shape}, }}"
    return wrap(header, data, version)


FILES = {
    **{f"good-le-{code}": npy("<" + code) for code in CODES if code != "b1"},
    **{f"good-be-{code}": npy(">" + code) for code in ("f2", "f8", "i4", "u2")},
    "good-v2": npy(version=2),
    "good-v3": npy(version=3),
    "good-fortran": npy(values=(1, 4, 2, 5, 3, 6), fortran=True),
    "good-python2": npy(shape="(2L, 3L)"),
    "bool": npy("|b1", values=(1, 0, 1, 0, 0, 1)),
    "zero-d": npy("<f8", "()", (2.5,)),
    "no-rows": npy(shape="(0, 3)", values=()),
    "vector": npy(shape="(6,)"),
    "fraction": npy(shape="(2,)", values=(1, 2.5)),
    "large-unsigned": npy("<u8", "(1, 1)", (2**63,)),
    "empty": b"",
    "zip": b"PK\x03\x04",
    "cut-header": npy()[:30],
    "cut-data": npy()[:-1],
    "trailing": npy() + b"\0",
    "v9": npy(version=9),
    "complex": npy().replace(b"<f4", b"<c8"),
    "structured": wrap("{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (1,)}", b""),
    "no-shape": wrap("{'descr': '<f4', 'fortran_order': False}", b""),
    "negative": npy(shape="(-2, -3)"),
    "huge": npy(shape=f"({2**62}, {2**62})"),
    "rank9": npy(shape="(1, 1, 1, 1, 1, 1, 1, 2, 3)"),
}

for name, contents in FILES.items():
    Path(f"{name}.npy").write_bytes(contents)
