"""The scripts of bench/, at sizes that suit the simulator."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from support import DEVICE

import compare
import host_time
import training
from peers import worker
from peers.cases import Case, read_results, read_suite
from peers.forms import PROGRAMS
from peers.report import Report


def test_training() -> None:
    sizes = "--width 256 --layers 1 --vocabulary 64 --batch 1 --length 8 --steps 3"
    assert training.main(f"{sizes} --dtype float32 --device {DEVICE}".split()) == 0


def test_host_time(capsys: pytest.CaptureFixture[str]) -> None:
    host_time.main(DEVICE, calls=1, rounds=1)
    assert "| `rms_norm` | " in capsys.readouterr().out


def test_comparison_covers_the_suite(tmp_path: Path) -> None:
    suite = read_suite(Path(compare.__file__).with_name("cases.txt"))
    assert {case.program for case in suite} == set(PROGRAMS)
    cases = tmp_path / "cases.txt"
    cases.write_text("[suite]\n" + "".join(f"{name} 4x64 1\n" for name in PROGRAMS))
    options = f"--device {DEVICE} --workers 1 --tune 0 --cases {cases} --output {tmp_path} --peers"
    environment = {**os.environ, "NORM_TORCH_SIMULATOR": "sm_90"}
    subprocess.run(
        [sys.executable, compare.__file__, *options.split()], env=environment, check=True
    )
    assert len(read_results(tmp_path / "results.csv")) == 2 * len(PROGRAMS)
    assert all((tmp_path / name).exists() for name in ["table.md", "cases.png", "means.png"])


def test_comparison_notices_a_wrong_result() -> None:
    case, x = Case("softmax", "4x64"), torch.randn(4, 64).bfloat16()
    assert worker.is_right(case, lambda x: x.softmax(-1), [x])
    assert not worker.is_right(case, lambda x: x.softmax(-1) * 1.05, [x])
    assert not worker.is_right(case, lambda x: x * torch.nan, [x])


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
