"""Holds the code to the folders that CMakeLists.txt declares: check_layers.py FOLDERS_TSV ROOT

Includes are read from the sources under ROOT. Symbols are read from the object files, since a
public header or a declaration of one's own reaches any folder without such an include.
"""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROWS = [line.split("\t") for line in Path(sys.argv[1]).read_text().splitlines()]
ALLOWED = {folder: {folder, *uses.split(";")} for folder, uses, _ in ROWS}
OBJECTS = {folder: objects.split(";") for folder, _, objects in ROWS if objects}
ROOT = Path(sys.argv[2])


def folder_of(path: Path) -> str | None:
    return next((str(parent) for parent in path.parents if str(parent) in ALLOWED), None)


def sources() -> Iterator[Path]:
    for top in sorted({folder.split("/")[0] for folder in ALLOWED}):
        for path in sorted((ROOT / top).rglob("*")):
            if path.suffix in (".c", ".h", ".cpp", ".def"):
                yield path.relative_to(ROOT)


def find_header(source: Path, name: str) -> Path | None:
    places = (
        Path(os.path.normpath(start / name)) for start in (source.parent, Path(), Path("include"))
    )
    return next((place for place in places if (ROOT / place).is_file()), None)


def wrong_includes() -> Iterator[str]:
    for source in sources():
        folder = folder_of(source)
        if not folder:
            yield f"{source}: its folder is not declared"
            continue
        for number, line in enumerate((ROOT / source).read_text().splitlines(), 1):
            include = re.match(r'\s*#\s*include\s*["<](.+?)[">]', line)
            header = find_header(source, include[1]) if include else None
            if header and folder_of(header) not in ALLOWED[folder]:
                yield f"{source}:{number}: {folder} may not include {header}"


def symbols(folder: str, *kind: str) -> set[str]:
    objects = [path for path in OBJECTS[folder] if not path.endswith(".pch")]
    command = ["llvm-nm", "--extern-only", "--just-symbol-name", *kind, *objects]
    return {
        word for word in subprocess.check_output(command, text=True).split() if word.isidentifier()
    }


def wrong_symbols() -> Iterator[str]:
    defined = {folder: symbols(folder, "--defined-only", "--no-weak") for folder in OBJECTS}
    for folder in OBJECTS:
        used = symbols(folder, "--undefined-only")
        for other in sorted(defined.keys() - ALLOWED[folder]):
            for name in sorted(used & defined[other]):
                yield f"{folder} may not use {name}, which is in {other}"


faults = [*wrong_includes(), *wrong_symbols()]
if faults:
    sys.exit("\n".join([*faults, "CMakeLists.txt declares what each folder may use."]))
