import pytest
import torch
from oracle import BYTES

import grammarx as gx

DEVICES = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]


@pytest.fixture
def buffer():
    rows = torch.zeros((2, 9), dtype=torch.int32)
    matchers = [gx.compile(gx.Regex(pattern), BYTES).matcher() for pattern in ("[a-c]", "_?")]
    gx.fill_bitmasks(matchers, rows)
    return rows


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("width", [257, 300])
@pytest.mark.parametrize("transposed", [False, True])  # which takes the path that devices take
def test_only_allowed_logits_survive(buffer, device, dtype, width, transposed):
    original = torch.rand((2, width), generator=torch.manual_seed(0)).to(device, dtype)
    logits = original.T.contiguous().T if transposed else original.clone()
    gx.apply_bitmask(logits, buffer)
    kept = logits != -torch.inf
    assert kept.nonzero().tolist() == [[0, 97], [0, 98], [0, 99], [1, 95], [1, 256]]
    assert torch.equal(logits[kept], original[kept])


def test_the_device_path_reads_nothing_back(buffer):
    # A meta tensor has no data, so any synchronisation would raise.
    logits = torch.empty((2, 300), device="meta")
    gx.apply_bitmask(logits, buffer.numpy())
    assert logits.is_meta


def test_one_row_and_a_slice_of_a_models_output(buffer):
    output = torch.zeros((2, 3, 257))
    gx.apply_bitmask(output[:, -1], buffer)
    gx.apply_bitmask(output[0, 0], buffer[:1].numpy())
    assert output.isfinite().sum(-1).tolist() == [[3, 257, 3], [257, 257, 2]]
