"""Time ResNet-50's convolutions through cuDNN against PyTorch's on the CPU, under Softwarp."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import torch
from host import peak_memory_growth
from results import Row, Table
from timing import Implementation, best_times, verify
from torch import Tensor


class Layer(NamedTuple):
    occurrences: int
    in_channels: int
    out_channels: int
    image_size: int
    kernel_size: int
    stride: int


# As torchvision builds the network, for images of 224 x 224.
# fmt: off
LAYERS = [Layer(*fields) for fields in (
    (1, 3, 64, 224, 7, 2),    (1, 64, 64, 56, 1, 1),    (3, 64, 64, 56, 3, 1),
    (4, 64, 256, 56, 1, 1),   (2, 256, 64, 56, 1, 1),   (1, 256, 128, 56, 1, 1),
    (1, 128, 128, 56, 3, 2),  (4, 128, 512, 28, 1, 1),  (1, 256, 512, 56, 1, 2),
    (3, 512, 128, 28, 1, 1),  (3, 128, 128, 28, 3, 1),  (1, 512, 256, 28, 1, 1),
    (1, 256, 256, 28, 3, 2),  (6, 256, 1024, 14, 1, 1), (1, 512, 1024, 28, 1, 2),
    (5, 1024, 256, 14, 1, 1), (5, 256, 256, 14, 3, 1),  (1, 1024, 512, 14, 1, 1),
    (1, 512, 512, 14, 3, 2),  (3, 512, 2048, 7, 1, 1),  (1, 1024, 2048, 14, 1, 2),
    (2, 2048, 512, 7, 1, 1),  (2, 512, 512, 7, 3, 1),
)]
# fmt: on
LAYOUTS = {"NCHW": torch.contiguous_format, "NHWC": torch.channels_last}
PASSES = ("Forward", "Backward data", "Backward filter")
TOLERANCE = 1e-4


def operands(layer: Layer, batch: int, layout: str) -> list[Tensor]:
    """The input, the filter, and the gradient of the output."""
    size, out_size = layer.image_size, layer.image_size // layer.stride
    shapes = [
        (batch, layer.in_channels, size, size),
        (layer.out_channels, layer.in_channels, layer.kernel_size, layer.kernel_size),
        (batch, layer.out_channels, out_size, out_size),
    ]
    return [torch.empty(shape, memory_format=LAYOUTS[layout]).uniform_(-1, 1) for shape in shapes]


def convolve(layer: Layer, direction: str, x: Tensor, w: Tensor, dy: Tensor) -> Tensor:
    geometry = [layer.stride] * 2, [layer.kernel_size // 2] * 2, [1, 1], False, [0, 0], 1
    if direction == "Forward":
        result = torch.convolution(x, w, None, *geometry)
    else:
        wanted = [direction == "Backward data", direction == "Backward filter", False]
        gradients = torch.ops.aten.convolution_backward(dy, x, w, None, *geometry, wanted)
        result = gradients[wanted.index(True)]
    if result.is_cuda:
        torch.cuda.synchronize()
    return result


def implementation(compute: Callable[[], Tensor], onednn: bool = True) -> Implementation:
    def run() -> Tensor:
        vars(torch._C)["_set_mkldnn_enabled"](onednn)
        return compute()

    return Implementation(run, lambda: [run().cpu().flatten().numpy()])


def network_row(batch: int, layout: str) -> Row:
    """For each layer, the baseline is the faster of PyTorch's two CPU back ends."""
    ours, baseline = dict.fromkeys(PASSES, 0.0), dict.fromkeys(PASSES, 0.0)
    for layer in LAYERS:
        on_cpu = operands(layer, batch, layout)
        on_card = [tensor.cuda() for tensor in on_cpu]
        for direction in PASSES:
            if direction == "Backward data" and layer is LAYERS[0]:
                continue  # The images need no gradient.
            compute = partial(convolve, layer, direction)
            prepared = {
                "Softwarp": implementation(partial(compute, *on_card)),
                "oneDNN": implementation(partial(compute, *on_cpu)),
                "im2col": implementation(partial(compute, *on_cpu), onednn=False),
            }
            verify(f"{layer}, {layout}, {direction}", prepared, "oneDNN", TOLERANCE)
            seconds = best_times(prepared, pause=0)  # All three run on PyTorch's threads.
            ours[direction] += layer.occurrences * seconds.pop("Softwarp")
            baseline[direction] += layer.occurrences * min(seconds.values())
    ratios = {direction: ours[direction] / baseline[direction] for direction in PASSES}
    return {"Batch": f"{batch}, {layout}", **ratios}


def scratch(batch: int) -> float:
    """How far the three passes of a 3 x 3 layer raise the peak resident size, in MB."""
    layer = LAYERS[2]
    tensors = [tensor.cuda() for tensor in operands(layer, batch, "NCHW")]
    tensors[0].clone()  # Leaves resident memory for the results in PyTorch's caching allocator.

    def passes() -> None:
        for direction in PASSES:
            convolve(layer, direction, *tensors)

    return peak_memory_growth(passes) / 1e6


def rows() -> Iterator[Row]:
    return (network_row(batch, layout) for batch in (8, 1) for layout in LAYOUTS)


def main() -> None:
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False  # The CPU computes in fp32 too.
    first, more = scratch(8), scratch(256)
    version = re.findall(r"(?:MKL-DNN|oneDNN) v([\d.]+)", torch.__config__.show())[0]
    note = (
        f"PyTorch's oneDNN is {version}. "
        f"A first 3x3 layer adds {first:.0f} MB of code and scratch memory at "
        f"batch 8, and batch 256 adds {more:.0f} MB more."
    )
    Table(list(rows()), note).print_json()


if __name__ == "__main__":
    main()
