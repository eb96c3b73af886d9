#!/usr/bin/env python3
"""Runs the manual's commands, and compares their output: run_pages.py BUILD [PAGE...]

Each page starts in an empty cache, and in a folder of its own that looks like the checkout. What
needs a GPU runs on a stand-in, and smaller. python/tests/test_manual.py runs the Python blocks.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

sys.dont_write_bytecode = True
from pages import ROOT, Block, all_pages, first_missing_line, read_blocks  # noqa: E402

OURS = re.compile(r"(\w+=\S+ )*(build/bin/)?(norm-|mlir-opt|python3 bench/|cat .*\| norm-)")
WHOLE_PROGRAM = re.compile(r"^(func\.func|llvm\.func|norm\.kernel) .*^}\n\Z", re.M | re.S)

TESTED_ELSEWHERE = {
    r"^(\w+=\S+ )*(make|git|ninja) |norm-lit": ".ci/run",
    r"cmake |pkg-config": "embedding/install.test",
    r"pip install|pytest": "scripts/test-python.sh",
    r"training_programs": "tuning/model.test",
    r"^bench/\w+\.py": "python/tests/test_bench.py",
    r"^bench/run\.sh": "tools/bench.test",
    r"--evaluate|summarize\.py": "tuning/evaluate.test",
    r"make_seeds|/fuzz_": "fuzz/parsers.test",
    r" \.\.\. --gpu-to-llvm": "outline/Inputs/run_on_host.sh",
}
NEEDS_A_PACKAGE = {"train.py": "sklearn", "plot.py": "matplotlib"}

THREE_SMALL_CASES = '/ [0-9]+x[0-9]+ / && ++n <= 3 {print $1, "4x" 64 * n, $3}'
NEEDS_A_DRIVER = re.compile(r"--bench|norm-collect|norm-endurance|cases\.py")
ON_THE_STAND_IN = [
    (r"^", "export NORM_CUDA_LIBRARY=build/lib/libnorm_stand_in.so; "),
    (r" --check\b", ""),  # Its kernels do nothing.
    (r"--shape \d+x", "--shape 2x"),
    # Training needs a few programs, and a few widths.
    (r"(cases\.py \w+)", rf"\1 | sort -uk1,1 | awk '{THREE_SMALL_CASES}'"),
]
ALWAYS = [
    (r"--device[ =](cuda|hip)", "--device sim"),
    (r"(--cases |norm-mutate \d+ |norm-endurance \S+ \d+ )\d+", r"\g<1>2"),
    (r"mlir-opt-22", "mlir-opt"),
]


def commands(block: Block) -> Iterator[tuple[str, str]]:
    """Each command of the block, with the output that the page shows for it."""
    text = re.sub(r"\\\n|(?<=\|)\n(?= )", " ", block.text)
    if block.language == "mlir" and WHOLE_PROGRAM.search(block.text):
        yield f"norm-opt --emit=ptx <<'END'\n{block.text}END", ""
    elif block.language == "console":
        for entry in re.split(r"(?m)^\$ ", text)[1:]:
            command, _, shown = entry.partition("\n")
            yield command, shown
    elif block.language in ("sh", ""):
        lines = [line.removeprefix("$ ") for line in text.splitlines() if line.strip()]
        lines = [line for line in lines if block.language or OURS.match(line)]
        for i, line in enumerate(lines, 1):
            yield line, block.output if i == len(lines) else ""


class Session:
    """A user who follows one page."""

    def __init__(self, build: Path, folder: Path) -> None:
        self.folder = folder
        shutil.copytree(ROOT / "examples", folder / "examples")
        for name in ("bench", "include", "test"):
            (folder / name).symlink_to(ROOT / name)
        (folder / "build").mkdir()
        for name in ("bin", "lib"):
            (folder / "build" / name).symlink_to(build / name)
        path = f"{build}/training-env/bin:{build}/bin:{os.environ['PATH']}:/usr/lib/llvm-22/bin"
        self.environment = os.environ | {"PATH": path, "NORM_CACHE_DIR": str(folder / ".cache")}
        self.ran = 0

    def run(self, command: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )

    def excuse(self, command: str) -> str | None:
        for script, package in NEEDS_A_PACKAGE.items():
            if script in command and self.run(f"python3 -c 'import {package}'").returncode:
                return f"it needs {package}"
        tests = (test for pattern, test in TESTED_ELSEWHERE.items() if re.search(pattern, command))
        return next(tests, None)

    def check_command(self, command: str, shown: str, needs_gpu: bool) -> str | None:
        if reason := self.excuse(command):
            print(f"left out ({reason}): {command}")
            return None
        on_a_driver = needs_gpu or NEEDS_A_DRIVER.search(command)
        adapted = command
        for pattern, replacement in (ON_THE_STAND_IN if on_a_driver else []) + ALWAYS:
            adapted = re.sub(pattern, replacement, adapted)
        result = self.run(adapted)
        self.ran += 1
        if bool(result.returncode) != bool(re.search(r"\berror:", shown)):
            return f"{command}\nexits with {result.returncode}:\n{result.stdout}"
        if not on_a_driver and (line := first_missing_line(shown, result.stdout)):
            return f"{command}\ndoes not print: {line}\nbut:\n{result.stdout}"
        return None

    def faults(self, block: Block) -> Iterator[str]:
        if "file" in block.marks:
            block.save(self.folder)
        if source := block.marks.get("from"):
            self.ran += 1
            if line := first_missing_line(block.text, (ROOT / source).read_text()):
                yield f"{source} does not have: {line}"
        elif not block.marks.keys() & {"file", "skip"}:
            for command, shown in commands(block):
                if fault := self.check_command(command, shown, "gpu" in block.marks):
                    yield fault


def main(build: str, *pages: str) -> int:
    ran = failed = 0
    for page in [Path(name) for name in pages] or all_pages():
        with tempfile.TemporaryDirectory() as folder:
            session = Session(Path(build).resolve(), Path(folder))
            for block in read_blocks(page):
                for fault in session.faults(block):
                    failed += 1
                    print(f"{block.place}: {fault}", file=sys.stderr)
            ran += session.ran
    print(f"{ran} ran, {failed} failed")
    return failed > 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
