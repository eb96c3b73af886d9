"""Reads the blocks of the manual's pages. test/README.md says how to mark them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
GENERATED = ROOT / "docs/reference/ops.md"
MARKS = {"file", "from", "output", "gpu", "skip"}

BLOCK = re.compile(
    r"^(?P<marks>(?: *<!--.*-->\n+)*)(?P<indent> *)```(?P<language>\w*)\n"
    r"(?P<text>(?:.*\n)*?)(?P=indent)```$",
    re.M,
)


@dataclass
class Block:
    page: Path
    line: int  # of the first line inside the fences
    language: str
    text: str
    marks: dict[str, str]
    output: str = ""  # the text of the block after it, if that is marked as its output

    @property
    def place(self) -> str:
        return f"{self.page}:{self.line}"

    def save(self, folder: Path) -> None:
        path = folder / self.marks["file"]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.text)


def all_pages() -> list[Path]:
    return [ROOT / "README.md", *sorted(set(ROOT.glob("docs/**/*.md")) - {GENERATED})]


def read_blocks(page: Path) -> list[Block]:
    source = page.read_text()
    blocks: list[Block] = []
    for match in BLOCK.finditer(source):
        line = source.count("\n", 0, match.start("text")) + 1
        text = re.sub(f"(?m)^{match['indent']}", "", match["text"])
        marks = dict(re.findall(r"<!-- *(\w+):? *(.*?) *-->", match["marks"]))
        if unknown := marks.keys() - MARKS:
            raise ValueError(f"{page}:{line}: unknown mark '{unknown.pop()}'")
        if "output" not in marks:
            blocks.append(Block(page, line, match["language"], text, marks))
        elif blocks:
            blocks[-1].output = text
        else:
            raise ValueError(f"{page}:{line}: there is no block for this to be the output of")
    return blocks


def squeezed_lines(text: str) -> Iterator[str]:
    return (" ".join(line.split()) for line in text.splitlines())


def first_missing_line(shown: str, actual: str) -> str | None:
    """Each line that is shown must match a whole line, in order. `...` matches anything."""
    rest = squeezed_lines(actual)
    for line in squeezed_lines(shown):
        pattern = ".*".join(re.escape(part.strip()) for part in line.split("..."))
        if line not in ("", "...") and not any(re.fullmatch(pattern, other) for other in rest):
            return line
    return None
