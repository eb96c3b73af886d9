#!/usr/bin/env python3
"""Checks the links of every Markdown file, and the pages that other files name: links.py [ROOT]"""

import os
import re
import sys
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path

FENCED = re.compile(r"^ *```.*?^ *```$", re.M | re.S)
LINK = re.compile(r"\]\(([^()\s]+)\)|^\[[^]]+\]: (\S+)|<img [^>]*src=\"([^\"]+)")
NAMED_PAGE = re.compile(r"(?<![\w/])docs/[\w/-]+\.md(#[\w-]+)?")
NOT_OURS = re.compile(r"\..*|build.*|dist|shared|__pycache__")


def files(root: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(name for name in subfolders if not NOT_OURS.fullmatch(name))
        yield from (Path(folder, name) for name in sorted(names))


def prose(page: Path) -> list[str]:
    """The page's lines, with those of its blocks of code left empty."""
    return FENCED.sub(lambda block: "\n" * block[0].count("\n"), page.read_text()).splitlines()


@cache
def anchors(page: Path) -> set[str]:
    """The names that GitHub gives to the page's headings."""
    titles = [re.sub(r"^#+ |\]\(.*?\)", "", line) for line in prose(page) if re.match("#+ ", line)]
    names = Counter(re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles)
    return {*names, *(f"{name}-{i}" for name, count in names.items() for i in range(1, count))}


def references(root: Path, file: Path) -> Iterator[tuple[int, Path, str]]:
    """The line, the file and the anchor of each."""
    if file.suffix == ".md":
        for number, line in enumerate(prose(file), 1):
            for match in LINK.finditer(re.sub(r"`[^`]*`", "", line)):
                path, _, anchor = "".join(match.groups("")).partition("#")
                if ":" not in path:
                    yield number, file.parent / path if path else file, anchor
        return
    for number, line in enumerate(file.read_text(errors="replace").splitlines(), 1):
        for match in NAMED_PAGE.finditer(line):
            path, _, anchor = match[0].partition("#")
            yield number, root / path, anchor


def main(root: Path) -> int:
    checked = broken = 0
    for file in files(root):
        for line, target, anchor in references(root, file):
            checked += 1
            if not target.exists():
                fault = "does not exist"
            elif anchor and target.suffix == ".md" and anchor not in anchors(target.resolve()):
                fault = f"has no heading #{anchor}"
            else:
                continue
            broken += 1
            print(f"{file.relative_to(root)}:{line}: {os.path.relpath(target, root)} {fault}")
    print(f"{checked} links, {broken} broken")
    return broken > 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parents[3]))
