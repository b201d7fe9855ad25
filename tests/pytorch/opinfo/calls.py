"""A sample's arguments, on the card and on the CPU."""

import torch
from torch.utils._pytree import tree_leaves, tree_map


def tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def is_cuda_device(value):
    return isinstance(value, str | torch.device) and str(value).startswith("cuda")


def map_leaves(function, tree):
    return tree_map(function, tree, is_leaf=lambda node: isinstance(node, torch.Size))


def copy_to(device, tree):
    """The same values, strides and aliasing in new memory. It needs no kernel, only transfers.

    CPU tensors stay on the CPU.
    """
    storages, tensors = {}, {}

    def copy(tensor):
        target = torch.device(device if tensor.is_cuda else "cpu")
        if tensor.layout != torch.strided or tensor._is_zerotensor():
            return tensor.to(target, copy=True)
        old = tensor.untyped_storage()
        if old._cdata not in storages:
            storages[old._cdata] = torch.UntypedStorage(old.nbytes(), device=target).copy_(old)
        clone = torch.empty(0, dtype=tensor.dtype, device=target)
        clone.set_(storages[old._cdata], tensor.storage_offset(), tensor.shape, tensor.stride())
        clone = clone.conj() if tensor.is_conj() else clone
        return clone._neg_view() if tensor.is_neg() else clone

    def convert(leaf):
        if not isinstance(leaf, torch.Tensor):
            return type(leaf)(device) if device == "cpu" and is_cuda_device(leaf) else leaf
        if id(leaf) not in tensors:
            tensors[id(leaf)] = copy(leaf.detach()).requires_grad_(leaf.requires_grad)
        return tensors[id(leaf)]

    return map_leaves(convert, tree)


def retype(tree, old, new):
    def convert(leaf):
        if isinstance(leaf, torch.Tensor) and leaf.dtype == old:
            return leaf.to(new)
        return new if leaf is old else leaf

    return map_leaves(convert, tree)


class Call:
    def __init__(self, args, kwargs):
        self.args, self.kwargs = args, kwargs

    @classmethod
    def of(cls, sample):
        return cls((sample.input, *sample.args), dict(sample.kwargs))

    def __call__(self, function, **more):
        return function(*self.args, **self.kwargs, **more)

    def tensors(self):
        return tensors_in((self.args, self.kwargs))

    def on(self, device):
        return Call(*copy_to(device, (self.args, self.kwargs)))

    def resolved(self):
        """The same call with its negative and conjugate bits resolved: some CPU kernels ignore
        them.
        """

        def resolve(leaf):
            return leaf.resolve_neg().resolve_conj() if isinstance(leaf, torch.Tensor) else leaf

        return Call(*map_leaves(resolve, (self.args, self.kwargs)))

    def retyped(self, old, new):
        return Call(*retype((self.args, self.kwargs), old, new))

    def result_device(self):
        """The device type that results should have. A `device` argument overrides the tensors'."""
        for leaf in tree_leaves((self.kwargs.get("device"), self.args)):
            if is_cuda_device(leaf) or (
                isinstance(leaf, str | torch.device) and str(leaf) == "cpu"
            ):
                return torch.device(leaf).type
        return "cuda" if any(tensor.is_cuda for tensor in self.tensors()) else "cpu"
