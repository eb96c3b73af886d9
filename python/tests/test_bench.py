"""The scripts of bench/, at sizes that suit the simulator."""

import itertools
import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
import torch
from support import DEVICE, needs_full

import compare
import host_time
import models
import plot
import tile_kernels
import training
from peers import timing, worker
from peers.cases import UNMEASURED, Case, Results, read_results, read_suite
from peers.forms import PROGRAMS
from peers.process import Lost
from peers.report import Report


def test_training() -> None:
    sizes = "--width 256 --layers 1 --vocabulary 64 --batch 1 --length 8 --steps 3"
    assert training.main(f"{sizes} --dtype float32 --device {DEVICE}".split()) == 0


def test_host_time(capsys: pytest.CaptureFixture[str]) -> None:
    host_time.main(DEVICE, calls=1, rounds=1)
    assert "| `rms_norm` | " in capsys.readouterr().out


def test_one_model(capsys: pytest.CaptureFixture[str], monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(sys, "stdout", sys.stdout)  # The worker redirects it.
    monkeypatch.setattr("builtins.input", str)
    models.main(["llama-decode", "--worker", "norm", "--tiny", "--layers", "1"])
    figures = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert figures["error"] < 0.03 and figures["step"] > 0


@needs_full
def test_all_models(capsys: pytest.CaptureFixture[str]) -> None:
    assert models.main(["--tiny", "--layers", "1", "--seconds", "900"]) == 0
    assert re.search(r"unet \| .* \| [\d.]+ / [\d.]+ = ", capsys.readouterr().out)


def test_plot(tmp_path: Path) -> None:
    table, picture = tmp_path / "sweep.csv", tmp_path / "sweep.svg"
    table.write_text("function,shape,us,ratio,gb_per_s\nmul,4x128,1,1.5,20\nmul,4x64,1,2,10\n")
    (axes,) = plot.draw(*plot.make_lines(plot.read_rows([str(table)]))).axes
    assert axes.get_xlabel() == "N (columns)"
    assert {line.get_label(): line.get_xydata().tolist() for line in axes.lines} == {
        "mul 4xN": [[64, 10], [128, 20]],
        "copy": [[64, 20], [128, 30]],
    }
    plot.main([str(table), "-o", str(picture)])
    assert "<svg" in picture.read_text()
    table.write_text("nonsense\n")
    with pytest.raises(SystemExit, match="no timed rows"):
        plot.main([str(table), "-o", str(picture)])


def run_comparison(folder: Path, options: str) -> tuple[int, Results]:
    common = f"--device {DEVICE} --workers 1 --cases {folder}/cases.txt --output {folder}"
    command = [sys.executable, compare.__file__, *f"{options} {common}".split()]
    status = subprocess.call(command, env={**os.environ, "NORM_TORCH_SIMULATOR": "sm_90"})
    return status, read_results(folder / "results.csv")


def test_comparison_covers_the_suite(tmp_path: Path) -> None:
    suite = read_suite(Path(compare.__file__).with_name("cases.txt"))
    assert {case.program for case in suite} == set(PROGRAMS)
    (tmp_path / "cases.txt").write_text("[suite]\n" + "".join(f"{p} 4x64 1\n" for p in PROGRAMS))
    status, results = run_comparison(tmp_path, "--tune 0 --peers")
    assert status == 0 and len(results) == 2 * len(PROGRAMS)
    assert all((tmp_path / name).exists() for name in ["table.md", "cases.png", "means.png"])


class FakeProcess:
    """Stands in for a worker. `script` gives its answer to a request, or raises Lost."""

    def __init__(self, script: Callable[..., Any]) -> None:
        self.script, self.alive = script, True

    def call(self, deadline: float, name: str, *operands: Any) -> Any:
        self.alive = False
        answer = self.script(name, *operands)
        self.alive = True
        if name == "select":
            return worker.select(*operands)
        return answer or ({n: [1.0, 9.0, 2.0] for n in operands[1]} if name == "measure" else None)

    def kill(self) -> None:
        self.alive = False


@pytest.fixture
def rehearse(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Callable[..., Results]:
    (tmp_path / "cases.txt").write_text("[suite]\nsum 4x64 1\nsoftmax 4x64 1\n")
    monkeypatch.setattr(Report, "plot", lambda *_: None)
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(options: str, script: Callable[..., Any] = lambda *_: None) -> Results:
        monkeypatch.setattr(compare, "Process", lambda *_: FakeProcess(script))
        common = f"--workers 2 --cases {tmp_path}/cases.txt --output {tmp_path}"
        compare.main(f"{options} {common} --peers eager max-autotune".split())
        return read_results(tmp_path / "results.csv")

    return run


def slower(name: str, *operands: Any) -> Any:
    return {contestant: [5.0] for contestant in operands[1]} if name == "measure" else None


def cells_with(results: Results, value: float | str) -> set[str]:
    return {f"{case.split()[0]} {name}" for (case, name), us in results.items() if us == value}


def test_comparison_resumes(rehearse: Callable[..., Results]) -> None:
    def late(name: str, *operands: Any) -> Any:
        return UNMEASURED if name == "prepare" and operands[1] == "max-autotune" else None

    missing = {"sum max-autotune", "softmax max-autotune"}
    assert cells_with(rehearse("", late), UNMEASURED) == missing
    results = rehearse("--resume", slower)
    assert cells_with(results, 5.0) == missing and len(cells_with(results, 2.0)) == 8


def test_comparison_redoes_some_cells(rehearse: Callable[..., Results]) -> None:
    rehearse("")
    results = rehearse("sum --redo norm copy", slower)
    assert cells_with(results, 5.0) == {"sum norm", "sum copy"}
    assert len(cells_with(results, 2.0)) == 8


def test_comparison_merges_files(rehearse: Callable[..., Results], tmp_path: Path) -> None:
    for pattern in ("sum", "softmax"):
        assert len(rehearse(pattern)) == 5
        (tmp_path / "results.csv").rename(tmp_path / pattern)
    results = rehearse(f"--resume {tmp_path}/sum {tmp_path}/softmax", slower)
    assert len(cells_with(results, 2.0)) == 10


@pytest.mark.parametrize("step", ["prepare", "check", "measure"])
def test_a_crash_costs_one_cell(rehearse: Callable[..., Results], step: str) -> None:
    def crash(name: str, *operands: Any) -> None:
        if name == step and operands[0].program == "sum" and "eager" in operands[1]:
            raise Lost("it crashed")

    results = rehearse("", crash)
    assert cells_with(results, "failed: it crashed") == {"sum eager"}
    assert len(cells_with(results, 2.0)) == 9


def test_an_interrupted_comparison_keeps_its_results(rehearse: Callable[..., Results]) -> None:
    def interrupt(name: str, *operands: Any) -> None:
        if name == "measure" and operands[0].program == "softmax":
            raise KeyboardInterrupt

    results = rehearse("", interrupt)
    assert len(cells_with(results, 2.0)) == len(cells_with(results, UNMEASURED)) == 5


def test_comparison_ends_at_its_limit(tmp_path: Path) -> None:
    (tmp_path / "cases.txt").write_text("[suite]\nsum 4x64 1\n")
    assert run_comparison(tmp_path, "--limit 0.1 --peers") == (1, {})


def test_contestants_take_turns() -> None:
    clock = itertools.count()
    entries: list[timing.Entry] = [(print, []), (repr, [])]
    assert timing.in_turns(entries, lambda *_: next(clock), 3, 1) == [[0, 3, 4], [1, 2, 5]]


def test_comparison_notices_a_wrong_result() -> None:
    reference = worker.Reference(Case("softmax", "4x64"), [torch.randn(4, 64).bfloat16()])
    assert reference.agrees(lambda x: x.softmax(-1))
    assert not reference.agrees(lambda x: x.softmax(-1) * 1.05)
    assert not reference.agrees(lambda x: x * torch.nan)


def test_report() -> None:
    small, large = Case("sum", "1x8", floor=2.0), Case("sum", "9x9")
    times: dict[Case, dict[str, float | str]] = {
        small: {"copy": 1.0, "norm": 2.1, "eager": 2.0, "liger": "wrong"},
        large: {"copy": 100.0, "norm": 105.0, "eager": 200.0, "liger": 100.0},
    }
    results = {(str(case), name): us for case, row in times.items() for name, us in row.items()}
    report = Report([small, large], results)
    assert report.mean("norm") == pytest.approx(1.05) and report.mean("best peer") == 1
    assert report.losses("norm") == ["sum 9x9 (5.0%)"]
    assert "| sum 1x8 | 2.00† | 1.05 | 1.00 | wrong | 1.00 |" in report.table()


@pytest.mark.parametrize("case", tile_kernels.CASES, ids=lambda case: case.formula.__name__)
def test_tile_kernels(case: tile_kernels.Example) -> None:
    x = torch.randint(256, (9000,), dtype=torch.int32, device=DEVICE)
    default, *_ = tile_kernels.norm_forms(case).values()
    assert tile_kernels.is_right(case, default, x)
    assert not tile_kernels.is_right(case, lambda x: default(255 - x), x)
