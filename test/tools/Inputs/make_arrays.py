"""Writes [1, 2, 3] as ml_dtypes, .npz and .safetensors store it, and damaged files, right here."""

import io
import json
import struct
import zipfile
from pathlib import Path

PACKED = {"F16": "e", "F32": "f", "F64": "d", "I8": "b", "I16": "h", "I32": "i", "I64": "q"}
PACKED |= {"U8": "B", "U16": "H", "U32": "I", "U64": "Q"}
DATA = {name: struct.pack(f"<3{code}", 1, 2, 3) for name, code in PACKED.items()} | {
    "BF16": bytes.fromhex("803f 0040 4040"),
    "F8_E4M3": bytes.fromhex("38 40 44"),
    "F8_E4M3FNUZ": bytes.fromhex("40 48 4c"),
    "F8_E5M2": bytes.fromhex("3c 40 42"),
    "F4": bytes.fromhex("42 05"),
}
OTHER = struct.pack("<3f", 7, 8, 9)


def npy(descr: str, data: bytes) -> bytes:
    header = f"{{'descr': '{descr}', 'fortran_order': False, 'shape': (3,), }}\n".encode()
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header + data


def npz(files: dict[str, bytes], compression: int = zipfile.ZIP_STORED) -> bytes:
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", compression) as archive:
        for name, contents in files.items():
            with archive.open(name, "w", force_zip64=True) as file:
                file.write(contents)
    return stream.getvalue()


def safetensors(arrays: dict[str, tuple[str, bytes]], size: int = 3) -> bytes:
    header: dict[str, object] = {"__metadata__": {"format": "pt"}}
    data = b""
    for name, (dtype, contents) in arrays.items():
        offsets = [len(data), len(data) + len(contents)]
        header[name] = {"dtype": dtype, "shape": [size], "data_offsets": offsets}
        data += contents
    text = json.dumps(header).encode() + b"  "
    return struct.pack("<Q", len(text)) + text + data


F32 = npy("<f4", DATA["F32"])
ONE = safetensors({"t": ("F32", DATA["F32"])})
FILES = {
    "bf16.npy": npy("<V2", DATA["BF16"]),
    "e4m3.npy": npy("<V1", DATA["F8_E4M3"]),
    "e4m3fnuz.npy": npy("|V1", DATA["F8_E4M3FNUZ"]),
    "e2m1.npy": npy("|V1", bytes.fromhex("02 04 0d")),
    "i4.npy": npy("|V1", bytes.fromhex("01 fe 0d")),
    "e8m0.safetensors": safetensors({"t": ("F8_E8M0", bytes.fromhex("7e 7f 82"))}),
    "bf16.npz": npz({"arr_0.npy": npy("|V2", DATA["BF16"])}),
    "good-e5m2.npy": npy("<f1", DATA["F8_E5M2"]),
    "good-stored.npz": npz({"arr_0.npy": F32}),
    "good-compressed.npz": npz({"arr_0.npy": F32}, zipfile.ZIP_DEFLATED),
    **{f"good-{name}.safetensors": safetensors({"t": (name, DATA[name])}) for name in DATA},
    "bool.safetensors": safetensors({"t": ("BOOL", b"\1\0\1")}),
    "many.npz": npz({"w.npy": npy("<f4", OTHER), "x.npy": F32}, zipfile.ZIP_DEFLATED),
    "a:b.safetensors": safetensors({"é:0": ("BF16", DATA["BF16"]), "n.weight": ("F32", OTHER)}),
    "cut.npz": npz({"x.npy": F32})[:-30],
    "flipped.npz": npz({"x.npy": F32}).replace(DATA["F32"], OTHER),
    "objects.npz": npz({"x.npy": npy("|O", b"")}),
    "torch.pt": npz({"archive/data.pkl": b""}),
    "none.safetensors": safetensors({}),
    "cut-header.safetensors": ONE[:20],
    "cut-data.safetensors": ONE[:-1],
    "not-json.safetensors": ONE.replace(b":", b"=", 1),
    "no-dtype.safetensors": ONE.replace(b"dtype", b"other"),
    "short.safetensors": safetensors({"t": ("F32", OTHER)}, size=4),
    "e2m3.safetensors": safetensors({"t": ("F6_E2M3", b"123")}),
}

for name, contents in FILES.items():
    Path(name).write_bytes(contents)
