"""The reference for a program on the card is the same program on the CPU."""

import torch
from torch.utils._pytree import tree_leaves


def assert_same_on_both(program, tolerance=1e-4):
    """program(device) returns tensors on that device. Its random inputs come from the CPU."""
    torch.manual_seed(0)
    expected = program("cpu")
    torch.manual_seed(0)
    found = program("cuda")
    tensors = [leaf for leaf in tree_leaves(found) if isinstance(leaf, torch.Tensor)]
    assert tensors and all(tensor.is_cuda for tensor in tensors)
    torch.testing.assert_close(found, expected, check_device=False, rtol=tolerance, atol=tolerance)


def train(model, loss_of, optimizer=None, steps=3):
    """The losses of a few steps, and the model's state after them."""
    optimizer = optimizer or torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    losses = []
    for _ in range(steps):
        optimizer.zero_grad()
        loss = loss_of(model)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        losses.append(loss.detach())
    return losses, dict(model.state_dict())
