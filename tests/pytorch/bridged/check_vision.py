"""torchvision's operators and models."""

import pytest
import torch
import torchvision
from pytorch.bridged.against_cpu import assert_same_on_both, train
from torchvision import ops


def boxes(count):
    corners = torch.rand(count, 2) * 5
    return torch.cat([corners, corners + 1 + torch.rand(count, 2) * 4], 1)


def test_non_maximum_suppression():
    assert_same_on_both(lambda to: ops.nms(boxes(40).to(to), torch.rand(40).to(to), 0.3))


@pytest.mark.parametrize("pool", [ops.roi_align, ops.roi_pool, ops.ps_roi_align, ops.ps_roi_pool])
def test_pooling_regions(pool):
    def program(device):
        x = torch.randn(1, 8, 10, 10).to(device).requires_grad_()
        y = pool(x, [boxes(3).to(device)], 2)
        return y, torch.autograd.grad(y.square().sum(), x)

    assert_same_on_both(program)


def test_deformable_convolution_trains():
    def program(device):
        x, offsets = torch.randn(2, 3, 6, 6).to(device), torch.randn(2, 18, 4, 4).to(device)
        return train(ops.DeformConv2d(3, 4, 3).to(device), lambda layer: layer(x, offsets).std())

    assert_same_on_both(program)


def test_a_card_takes_fp16_boxes_but_none_in_bf16_or_on_the_cpu():
    torch.manual_seed(0)
    regions, scores = boxes(40).half().cuda(), torch.rand(40).half().cuda()
    expected = ops.nms(regions.cpu().float(), scores.cpu().float(), 0.3)
    assert ops.nms(regions, scores, 0.3).cpu().equal(expected)
    with pytest.raises(RuntimeError, match="not implemented for 'BFloat16'"):
        ops.nms(regions.bfloat16(), scores.bfloat16(), 0.3)
    with pytest.raises(RuntimeError, match="same device"):
        ops.nms(regions.cpu(), scores, 0.3)


def test_a_resnet_classifies():
    def program(device):
        model = torchvision.models.resnet18(num_classes=4).eval().to(device)
        with torch.no_grad():
            return model(torch.randn(1, 3, 32, 32).to(device))

    assert_same_on_both(program, tolerance=5e-3)
