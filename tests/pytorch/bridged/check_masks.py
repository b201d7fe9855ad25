"""The bridge draws Bernoulli masks itself."""

import pytest
import torch


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.float32, torch.float16])
@pytest.mark.parametrize("p", [0, 0.1, 0.5, 1])
def test_a_mask_has_its_share_of_ones_and_no_pattern(dtype, p):
    def draw():
        return torch.empty(500, 400, dtype=dtype, device="cuda").T.bernoulli_(p).cpu().double()

    torch.manual_seed(1)
    first, second = draw(), draw()
    assert set(first.unique().tolist()) <= {0, 1}
    assert first.mean().item() == pytest.approx(p, abs=0.005 if 0 < p < 1 else 0)
    for other in (second, first.roll(1, 0), first.roll(250, 1)):
        assert (first * other).mean().item() == pytest.approx(p * p, abs=0.005)
    torch.manual_seed(1)
    assert torch.equal(draw(), first)
