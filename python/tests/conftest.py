"""The tests run on the GPU where there is one, and else on the simulator."""

from collections.abc import Iterator

import pytest
import torch

import norm_torch


@pytest.fixture(autouse=True, scope="session")
def _private_caches(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NORM_CACHE_DIR", str(tmp_path_factory.mktemp("norm")))
        patch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path_factory.mktemp("inductor")))
        yield


@pytest.fixture(autouse=True)
def _fresh_state() -> None:
    norm_torch.configure(simulator="sm_90", tune_seconds=0, batch_invariant=False)
    torch.manual_seed(0)
