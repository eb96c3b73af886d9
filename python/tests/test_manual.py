"""The manual's Python runs as written, and prints what the manual shows."""

import sys
from pathlib import Path
from types import ModuleType

import pytest
import torch
from pages import ROOT, Block, all_pages, first_missing_line, read_blocks
from support import DEVICE

PAGES = [page for page in all_pages() if "```python" in page.read_text()]


def source(block: Block) -> str:
    """The block's code, for this machine, and on its own lines so that a traceback shows them."""
    text = block.text.replace('"cuda"', f'"{DEVICE}"').replace(".cuda()", f".{DEVICE}()")
    return "\n" * (block.line - 1) + text


def runs_here(block: Block) -> bool:
    unrun = {"file", "from", "skip"} | ({"gpu"} if DEVICE == "cpu" else set())
    return not block.marks.keys() & unrun


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_page(
    page: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]
) -> None:
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    # Dynamo looks up the module of the code that it traces.
    script = ModuleType("manual_page")
    monkeypatch.setitem(sys.modules, script.__name__, script)
    torch.compiler.reset()
    for block in read_blocks(page):
        if "file" in block.marks:
            block.save(tmp_path)
        if block.language != "python":
            continue
        code = compile(source(block), page, "exec")
        if runs_here(block):
            exec(code, vars(script))
            printed = capsys.readouterr().out
            # The output that is shown is the simulator's.
            missing = first_missing_line(block.output, printed) if DEVICE == "cpu" else None
            assert not missing, f"{block.place} does not print: {missing}\nbut:\n{printed}"
