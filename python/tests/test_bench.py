"""The scripts of bench/, at sizes that suit the simulator."""

import pytest
from support import DEVICE

import host_time
import training


def test_training() -> None:
    sizes = "--width 256 --layers 1 --vocabulary 64 --batch 1 --length 8 --steps 3"
    assert training.main(f"{sizes} --dtype float32 --device {DEVICE}".split()) == 0


def test_host_time(capsys: pytest.CaptureFixture[str]) -> None:
    host_time.main(DEVICE, calls=1, rounds=1)
    assert "| `rms_norm` | " in capsys.readouterr().out
