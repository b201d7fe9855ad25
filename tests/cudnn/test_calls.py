"""What holds for every call that computes: checks, stream order, capture, dry runs and forks."""

import ctypes as c
import json
import os
import re
import threading
from pathlib import Path

import numpy as np
import pytest
from cudnn import backend
from cudnn.library import (
    ARCH_MISMATCH,
    BAD_PARAM,
    BF16,
    F32,
    F64,
    NOT_INITIALIZED,
    NOT_SUPPORTED,
    Cudnn,
    CudnnError,
    Tensor,
    flatten,
    ints,
)
from cudnn.library import scalar as one
from cudnn.reference import Window
from cudnn.test_convolution import describe
from cudnn.test_layers import make_dropout
from cudnn.test_recurrent import LSTM, TRAINING, Network
from inside import command

SHAPE = 2, 2, 2, 2
PLAIN = Window((0, 0), (0, 0), (1, 1), (1, 1))


def every_call(dnn):
    """A valid call of each function that computes: its name, its output, and its arguments."""
    rng = np.random.default_rng(0)
    x, dy, out = (dnn.tensor(rng.uniform(0.1, 1, SHAPE)) for _ in range(3))
    w, dw = (dnn.filter(rng.uniform(1, 2, (2, 2, 1, 1))) for _ in range(2))
    bias, db = (dnn.tensor(rng.uniform(1, 2, (1, 2, 1, 1))) for _ in range(2))
    alpha, beta, p = one(2), one(0), bias.pointer
    convolution = describe(dnn, PLAIN), 1, None, 0
    relu = dnn.descriptor("Activation", "ActivationDescriptor", 1, 0, 0.0)
    pooling = dnn.descriptor("Pooling", "Pooling2dDescriptor", 0, 0, 1, 1, 0, 0, 1, 1)
    product = dnn.descriptor("OpTensor", "OpTensorDescriptor", 1, 0, 0)
    dropout, reserve = make_dropout(dnn, 0, 1), (dnn.allocate(64), 64)
    sampler = dnn.descriptor(
        "SpatialTransformer", "SpatialTransformerNdDescriptor", 0, 0, 4, ints(SHAPE)
    )
    ctc = dnn.descriptor("CTCLoss", "CTCLossDescriptor_v9", 0, 1, 0, 9)
    scores, slopes = (dnn.tensor(rng.uniform(0, 1, (2, 2, 2))) for _ in range(2))
    labels, norm = ints([1, 1]), (1, alpha, beta)
    calls = {
        "ConvolutionForward": (alpha, x, w, *convolution, beta, out),
        "ConvolutionBackwardData": (alpha, w, dy, *convolution, beta, out),
        "ConvolutionBackwardFilter": (alpha, x, dy, *convolution, beta, dw),
        "ConvolutionBackwardBias": (alpha, dy, beta, db),
        "ConvolutionBiasActivationForward": (alpha, x, w, *convolution, alpha, dy, bias, relu, out),
        "BatchNormalizationForwardInference": (*norm, x, out, bias, p, p, p, 1.0),
        "BatchNormalizationForwardTraining": (
            *norm,
            x,
            out,
            bias,
            p,
            1.0,
            None,
            None,
            1.0,
            None,
            None,
        ),
        "BatchNormalizationBackward": (
            *norm,
            alpha,
            beta,
            x,
            dy,
            out,
            bias,
            db.pointer,
            dw.pointer,
            1.0,
            p,
            p,
        ),
        "PoolingForward": (pooling, alpha, x, beta, out),
        "PoolingBackward": (pooling, alpha, x, dy, x, beta, out),
        "ActivationForward": (relu, alpha, x, beta, out),
        "ActivationBackward": (relu, alpha, x, dy, x, beta, out),
        "SoftmaxForward": (1, 1, alpha, x, beta, out),
        "SoftmaxBackward": (1, 1, alpha, x, dy, beta, out),
        "AddTensor": (alpha, bias, beta, out),
        "TransformTensor": (alpha, x, beta, out),
        "OpTensor": (product, alpha, x, alpha, dy, beta, out),
        "SetTensor": (out, alpha),
        "DropoutForward": (dropout, x, out, *reserve),
        "DropoutBackward": (dropout, dy, out, *reserve),
        "SpatialTfSamplerForward": (sampler, alpha, x, dy.pointer, beta, out),
        "CTCLoss": (scores, labels, labels, labels, db.pointer, slopes, 0, ctc, None, 0),
        "CTCLoss_v8": (0, ctc, scores, *[dnn.upload(labels)] * 3, db.pointer, slopes, 0, None),
    }
    for name, arguments in calls.items():
        yield (
            name,
            next(a for a in arguments if any(a is o for o in (out, dw, db, slopes))),
            arguments,
        )

    api = backend.Backend(dnn)
    plan = api.plan([api.convolution(backend.FORWARD, PLAIN, map(api.tensor, (w, x, out)))])
    yield "BackendExecute", out, (plan, api.pack())

    net = Network(dnn, rng, LSTM, F32)
    states = net.pairs([None] * 4)
    net.allocate_spaces(TRAINING)
    space = net.weight_bytes, net.weights.pointer, *net.spaces
    yield "RNNForward", net.y, (net.descriptor, TRAINING, None, net.x, net.y, *states, *space)
    dx, dweights = net.sequences(net.x.values), dnn.tensor(net.weights.values)
    first = net.descriptor, None, net.y, net.y.pointer, dx
    yield "RNNBackwardData_v8", dx, (*first, *net.pairs([None] * 6), *space)
    first = net.descriptor, 1, None, net.x, None, None, net.y
    yield "RNNBackwardWeights_v8", dweights, (*first, space[0], dweights.pointer, *net.spaces)


def reset(tensor):
    tensor.dnn.copy(tensor.pointer, tensor.memory, tensor.memory.nbytes)


def is_untouched(tensor):
    return np.array_equal(tensor.read(), tensor.view(tensor.memory), equal_nan=True)


def test_a_bad_handle_pointer_or_descriptor_is_refused_and_changes_nothing(dnn):
    dead, host, short = c.c_void_p(), np.ones(1 << 16, F32), dnn.allocate(4)
    dnn.call("Create", c.byref(dead))
    dnn.call("Destroy", dead)
    stale = dnn.descriptor("Tensor")
    dnn.call("DestroyTensorDescriptor", stale)
    unread = {"RNNBackwardData_v8": [2], "RNNBackwardWeights_v8": [3, 6]}
    for name, output, arguments in every_call(dnn):
        attempts = [("the handle is .* destroyed", dead, arguments)]
        for i, each in enumerate(arguments):
            if isinstance(each, Tensor) and i not in unread.get(name, ()):
                for cause, *tensor in [
                    ("not in device memory", each.descriptor, host),
                    ("not in device memory", each.descriptor, 8),
                    ("overruns its allocation", each.descriptor, short),
                    ("descriptor of .* destroyed", stale, each.pointer),
                ]:
                    attempts += [
                        (cause, dnn.handle, (*arguments[:i], *tensor, *arguments[i + 1 :]))
                    ]
        reset(output)
        for cause, handle, wrong in attempts:
            with pytest.raises(CudnnError, match=f"^{BAD_PARAM}: cudnn{name}: .*{cause}"):
                dnn.call(name, handle, *wrong)
        assert is_untouched(output), name
        dnn.run(name, *arguments)
        assert not is_untouched(output), name


def test_work_keeps_stream_order_and_replays_from_a_graph(dnn):
    runtime, stream, graph, replay = dnn.runtime, c.c_void_p(), c.c_void_p(), c.c_void_p()
    assert runtime.cudaStreamCreateWithFlags(c.byref(stream), 1) == 0
    calls, released = list(every_call(dnn)), threading.Event()
    hold = c.CFUNCTYPE(None, c.c_void_p)(lambda _: released.wait(60) and None)
    dnn.run("SetStream", stream)
    for name, output, arguments in calls:
        reset(output)
        released.clear()
        assert runtime.cudaLaunchHostFunc(stream, hold, None) == 0
        dnn.run(name, *arguments)
        waited = is_untouched(output)
        released.set()
        assert waited and runtime.cudaStreamSynchronize(stream) == 0, name
        expected = output.read()

        reset(output)
        assert runtime.cudaStreamBeginCapture(stream, 2) == 0
        dnn.run(name, *arguments)
        assert runtime.cudaStreamEndCapture(stream, c.byref(graph)) == 0
        assert runtime.cudaGraphInstantiate(c.byref(replay), graph, c.c_uint64(0)) == 0
        assert is_untouched(output), name
        assert runtime.cudaGraphLaunch(replay, stream) == runtime.cudaStreamSynchronize(stream) == 0
        np.testing.assert_array_equal(output.read(), expected, name)


def call_each_in_a_dry_run(folder):
    dnn = Cudnn(folder)
    for name, output, arguments in every_call(dnn):
        dnn.run(name, *arguments)
        assert is_untouched(output) or not output.read().any(), name
        print(f"cudnn{name}")
    assert "libdnnl" not in Path("/proc/self/maps").read_text()


def test_a_dry_run_counts_calls_and_computes_nothing(run, build_dir, tmp_path):
    options = ["--dry", "--report", tmp_path / "report.json"]
    names = run(*command(call_each_in_a_dry_run, build_dir / "lib"), options=options).stdout.split()
    calls = json.loads(options[-1].read_text())["library_calls"]
    counts = {each["name"]: each["count"] for each in calls}
    assert len(names) > 20
    assert [counts[name] for name in names] == [1] * len(names)


def call_each_after_a_fork(folder):
    dnn = Cudnn(folder)
    calls = list(every_call(dnn))
    assert "libdnnl" not in Path("/proc/self/maps").read_text()
    dnn.run(calls[0][0], *calls[0][2])
    assert "softwarp/onednn/libdnnl.so" in Path("/proc/self/maps").read_text()
    assert not hasattr(c.CDLL(None), "dnnl_engine_create")
    if os.fork() == 0:
        statuses = {
            dnn.library[f"cudnn{name}"](dnn.handle, *flatten(rest)) for name, _, rest in calls
        }
        os._exit(statuses | {dnn.library.cudnnCreate(c.byref(c.c_void_p()))} != {NOT_INITIALIZED})
    assert os.wait()[1] == 0


def test_onednn_loads_privately_on_first_use_and_a_forked_child_is_refused(run, build_dir):
    errors = run(*command(call_each_after_a_fork, build_dir / "lib")).stderr
    assert "cudnnConvolutionForward: this process was forked" in errors


def exit_with_new_shapes_queued(folder):
    dnn = Cudnn(folder)
    x, w = dnn.tensor(np.ones((1, 16, 400, 9))), dnn.filter(np.ones((16, 16, 1, 1)))
    y, settings = dnn.allocate(x.memory.nbytes), describe(dnn, PLAIN)
    for height in range(1, 400):
        shape = dnn.descriptor("Tensor", "Tensor4dDescriptor", 0, 0, 1, 16, height, 9)
        dnn.run(
            "ConvolutionForward",
            one(1),
            shape,
            x.pointer,
            w,
            settings,
            1,
            None,
            0,
            one(0),
            shape,
            y,
        )
    c.CDLL(None).exit(3)


def test_a_program_may_end_while_convolutions_are_being_planned(run, build_dir):
    assert (
        run(*command(exit_with_new_shapes_queued, build_dir / "lib"), check=False).returncode == 3
    )


def add_bfloat16(folder):
    dnn = Cudnn(folder)
    x = dnn.tensor(np.ones(SHAPE), BF16)
    with pytest.raises(CudnnError, match=rf"{ARCH_MISMATCH}: .*this card has 7\.5"):
        dnn.run("AddTensor", one(1), x, one(1), x)
    api = backend.Backend(dnn)
    assert api.configurations(api.graph(api.pointwise(100, api.tensor(x), api.tensor(x)))) == []


def test_a_card_without_bfloat16_refuses_it(run, build_dir):
    run(*command(add_bfloat16, build_dir / "lib"), options=["--gpu", "t4"])


def test_bad_sizes_and_settings_are_refused_with_their_cause(dnn, rng):
    x, w = dnn.tensor(np.ones(SHAPE)), dnn.filter(np.ones((2, 2, 1, 1)))
    net = Network(dnn, rng, LSTM, F32)

    def tensor(sizes, strides, dtype=0):
        return dnn.descriptor(
            "Tensor", "TensorNdDescriptor", dtype, len(sizes), ints(sizes), ints(strides)
        )

    def convolve(x=x, w=w, y=(x,), window=PLAIN, groups=1, algorithm=1, alpha=None):
        settings = describe(dnn, window, groups), algorithm, None, 0
        dnn.run("ConvolutionForward", alpha or one(1), x, w, *settings, one(0), *y)

    def rnn_with(weights, workspace):
        first = net.descriptor, 0, None, net.x, net.y, *net.pairs([None] * 4)
        dnn.run("RNNForward", *first, weights, net.weights.pointer, workspace, x.pointer, 0, None)

    for status, cause, misuse in [
        (BAD_PARAM, "size of dimension 1 is -2", lambda: tensor([1, -2, 1], [1, 1, 1])),
        (BAD_PARAM, "stride of dimension 0 is -1", lambda: tensor([2, 2, 1], [-1, 1, 1])),
        (NOT_SUPPORTED, "3 to 8 dimensions, not 9", lambda: tensor([1] * 9, [1] * 9)),
        (NOT_SUPPORTED, "at most 2^44", lambda: tensor([2**31 - 1] * 8, [1] * 8)),
        (BAD_PARAM, "a stride is 0", lambda: describe(dnn, Window((0,), (0,), (0,), (1,)))),
        (BAD_PARAM, "a padding is -1", lambda: describe(dnn, Window((-1,), (0,), (1,), (1,)))),
        (BAD_PARAM, "does not match 2 groups", lambda: convolve(groups=2)),
        (BAD_PARAM, "the algorithm is 8", lambda: convolve(algorithm=8)),
        (BAD_PARAM, "does not fit", lambda: convolve(w=dnn.filter(np.ones((2, 2, 3, 1))))),
        (
            BAD_PARAM,
            "y is 2 x 2 x 2 x 2, but must be 2 x 3",
            lambda: convolve(w=dnn.filter(np.ones((3, 2, 1, 1)))),
        ),
        (BAD_PARAM, "differ in data type", lambda: convolve(x=dnn.tensor(x.values, F64))),
        (BAD_PARAM, "alpha is in device memory", lambda: convolve(alpha=x.pointer)),
        (BAD_PARAM, "not aligned to 4", lambda: convolve(y=(x.descriptor, x.pointer.value + 1))),
        (BAD_PARAM, "not set", lambda: convolve(y=(dnn.descriptor("Tensor"), x.pointer))),
        (NOT_SUPPORTED, "overlap", lambda: convolve(y=(tensor(SHAPE, [1] * 4), x.pointer))),
        (
            NOT_SUPPORTED,
            "data type of y, 3",
            lambda: convolve(y=(tensor(SHAPE, x.strides, 3), x.pointer)),
        ),
        (
            BAD_PARAM,
            "does not broadcast",
            lambda: dnn.run("AddTensor", one(1), dnn.nans((3, 1, 1, 1)), one(0), x),
        ),
        (BAD_PARAM, "the probability is 1.5", lambda: make_dropout(dnn, 1.5, 0)),
        (BAD_PARAM, "the weight space has 4 bytes", lambda: rnn_with(4, 0)),
        (BAD_PARAM, "the workspace has 4 bytes", lambda: rnn_with(net.weight_bytes, 4)),
    ]:
        with pytest.raises(CudnnError, match=f"^{status}: .*{re.escape(cause)}"):
            misuse()
    assert is_untouched(x)
    assert dnn.last_error() == ""


def test_descriptors_give_back_what_they_were_given(dnn):
    def read(getter, descriptor, count, *first):
        values = np.full((count, 4), -1, np.int32)
        dnn.call(f"Get{getter}", descriptor, *first, *values)
        return [each[each >= 0].tolist() for each in values]

    for kind, suffix, values in [
        ("Filter", "4dDescriptor", [2, 1, 6, 5, 4, 3]),
        ("Convolution", "2dDescriptor", [6, 5, 4, 3, 2, 7, 1, 2]),
        ("Pooling", "2dDescriptor", [2, 1, 7, 6, 5, 4, 3, 2]),
        ("OpTensor", "Descriptor", [3, 0, 1]),
        ("CTCLoss", "Descriptor", [1]),
        ("CTCLoss", "DescriptorEx", [0, 1, 1]),
        ("CTCLoss", "Descriptor_v8", [0, 1, 0, 77]),
        ("CTCLoss", "Descriptor_v9", [0, 0, 1, 78]),
    ]:
        made = dnn.descriptor(kind, kind + suffix, *values)
        assert read(kind + suffix, made, len(values)) == [[each] for each in values]

    made = dnn.descriptor("Tensor", "Tensor4dDescriptor", 1, 2, 2, 3, 4, 5)
    assert read("TensorNdDescriptor", made, 4, 8) == [[2], [4], [2, 3, 4, 5], [60, 1, 15, 3]]
    dnn.call("SetTensor4dDescriptorEx", made, 1, 1, 2, 2, 2, 90, 30, 10, 3)
    assert read("Tensor4dDescriptor", made, 9) == [[v] for v in (1, 1, 2, 2, 2, 90, 30, 10, 3)]
    size = c.c_size_t()
    dnn.call("GetTensorSizeInBytes", made, c.byref(size))
    assert size.value == 8 * (30 + 10 + 3 + 1)


def test_the_version_and_the_names_of_statuses_are_the_headers(dnn, nvcc):
    header = (nvcc.parents[1] / "include/cudnn_version.h").read_text()
    parts = [
        int(re.search(rf"CUDNN_{part} (\d+)", header)[1])
        for part in ("MAJOR", "MINOR", "PATCHLEVEL")
    ]
    assert dnn.library.cudnnGetVersion() == parts[0] * 10000 + parts[1] * 100 + parts[2]
    dnn.library.cudnnGetErrorString.restype = c.c_char_p
    assert dnn.library.cudnnGetErrorString(BAD_PARAM) == b"CUDNN_STATUS_BAD_PARAM"
