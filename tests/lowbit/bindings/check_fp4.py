"""These run inside one process under `softwarp run`, which test_fp4.py starts."""

import dataclasses

import pytest
import torch

import lowbit
from lowbit import fp4

B200, RTX5090, H100 = "cuda:0", "cuda:1", "cuda:3"
E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])


def exact(*shape, device=B200):
    """Numbers that every format holds exactly, since each block has a 6."""
    generator = torch.Generator().manual_seed(sum(shape))
    x = torch.cat([E2M1, -E2M1])[torch.randint(16, shape, generator=generator)]
    x[..., ::16] = 6
    return x.to(device)


def product(x, w):
    return x.cpu().double() @ w.cpu().double().mT


def assert_equal(got, expected):
    torch.testing.assert_close(got.cpu(), expected.to(got.dtype), rtol=1e-6, atol=1e-4)


class Foreign:
    """A tensor that is known only through DLPack."""

    def __init__(self, tensor):
        self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__


@pytest.mark.parametrize("device", [B200, RTX5090])
@pytest.mark.parametrize(
    ("backend", "formats"),
    [
        (None, ("nvfp4", "nvfp4")),
        ("auto", ("nvfp4", "nvfp4")),
        ("cutlass", ("nvfp4", "nvfp4")),
        (None, ("mxfp8", "mxfp4")),
    ],
)
def test_batches_are_quantised_and_multiplied_on_their_own_device(device, backend, formats):
    x, w = exact(2, 5, 128, device=device), exact(2, 24, 128, device=device)
    a, b = fp4.quantize(x.half(), formats[0]), fp4.quantize(w.bfloat16(), formats[1])
    y = fp4.gemm(a, b, torch.float32, backend=backend)
    assert y.device == x.device
    assert_equal(y, product(x, w))


def test_output_types_alpha_and_out():
    x, w = exact(3, 32), exact(8, 32)
    a, b = fp4.quantize(x, global_scale=1), fp4.quantize(w, global_scale=1)
    assert fp4.gemm(a, b).dtype == torch.bfloat16
    out = torch.empty(3, 8, dtype=torch.float16, device=B200)
    assert fp4.gemm(a, b, out=out, alpha=-0.5, config=fp4.configs("cublaslt")[-1]) is out
    assert_equal(out, -0.5 * product(x, w))


def test_other_producers_strides_and_pytorchs_narrow_types():
    x, w = exact(4, 96)[1:, 16:80], exact(8, 64)
    a, b = fp4.quantize(Foreign(x)), fp4.quantize(w)
    values, scales = b.values.view(torch.float4_e2m1fn_x2), b.scales.view(torch.float8_e4m3fn)
    b = fp4.Quantized("nvfp4", values, Foreign(scales), float(b.global_scale))
    assert_equal(fp4.gemm(a, b, torch.float32), product(x, w))


def test_work_goes_to_the_current_stream_and_into_graphs():
    x, w = exact(3, 32), exact(8, 32)
    b = fp4.quantize(w)
    fp4.gemm(fp4.quantize(x), b, torch.float32)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = fp4.gemm(fp4.quantize(x), b, torch.float32)
    x.mul_(4)
    graph.replay()
    assert_equal(y, product(x, w))


def test_no_rows():
    assert fp4.gemm(fp4.quantize(exact(0, 32)), fp4.quantize(exact(8, 32))).shape == (0, 8)


def test_back_ends_follow_the_card():
    assert fp4.backends() == ["cutlass", "cublaslt"]
    with torch.cuda.device(H100):
        assert fp4.backends() == []
    a = fp4.quantize(exact(8, 32, device=H100))
    with pytest.raises(lowbit.Error, match="needs a Blackwell card") as caught:
        fp4.gemm(a, a)
    assert caught.value.kind == "unsupported"


@pytest.mark.parametrize(
    ("cause", "spoil"),
    [
        ("x is a list, not a tensor", lambda x: [1.0]),
        ("x is not on a CUDA device", lambda x: x.cpu()),
        ("the type of x is float64", lambda x: x.double()),
        ("x is not row-major", lambda x: x.T),
        ("x is not row-major", lambda x: x[0].expand(2, 32)),
        ("x is not row-major", lambda x: x.view(4, 8, 32)[:, :3]),
        ("x has 1 axes", lambda x: x[0]),
        ("x requires a gradient", lambda x: x.requires_grad_()),
        ("k is 24, but NVFP4 needs a multiple of 16", lambda x: x[:, :24]),
        ("4294967328 does not fit", lambda x: x[:1, :1].expand(2**32 + 32, 32)),
    ],
)
def test_quantize_refuses(cause, spoil):
    with pytest.raises(lowbit.Error, match=cause):
        fp4.quantize(spoil(exact(32, 32)))


def test_gemm_refuses_and_leaves_out_untouched():
    a = fp4.quantize(exact(8, 64))
    out = torch.full((8, 8), 7.0, device=B200)
    cases = {
        "b is not a Quantized": {"b": exact(8, 64)},
        "a has K = 64, but b has K = 32": {"b": fp4.quantize(exact(8, 32))},
        r"the batch \(\), but b \(2,\)": {"b": fp4.quantize(exact(2, 8, 64))},
        "the pair of formats": {"b": fp4.quantize(exact(8, 64), "mxfp4")},
        "b.values is on cuda:1": {"b": fp4.quantize(exact(8, 64, device=RTX5090))},
        "b.scales has 32 elements, but needs 512": {
            "b": dataclasses.replace(a, scales=a.scales[:32])
        },
        "b.values is not contiguous": {"b": dataclasses.replace(a, values=a.values[:, :16])},
        "needs the global_scale": {"b": dataclasses.replace(a, global_scale=None)},
        "out has the shape": {"b": fp4.quantize(exact(16, 64))},
        "out is not of type torch.float16": {"dtype": torch.float16},
        "the output type is torch.int8": {"dtype": torch.int8},
        "alpha has 2 elements": {"alpha": torch.ones(2, device=B200)},
        "invalid back end 'triton'; use cuBLASLt, CUTLASS, or auto": {"backend": "triton"},
        "no configuration 'fast'": {"config": "fast"},
    }
    for cause, changes in cases.items():
        with pytest.raises(lowbit.Error, match=cause):
            fp4.gemm(**{"a": a, "b": a, "out": out} | changes)
    assert out.cpu().eq(7).all()
