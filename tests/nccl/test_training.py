"""PyTorch jobs under torchrun. `make suite S=nccl` runs those that are too long for `make test`."""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

TRAINING = Path(__file__).with_name("training.py")
TORCHRUN = [sys.executable, "-m", "torch.distributed.run"]
ON_LOOPBACK = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
long = pytest.mark.skipif(not os.environ.get("SOFTWARP_TEST_ALL"), reason="see `make suite S=nccl`")


@pytest.fixture
def torchrun(run):
    def start(ranks, *jobs, **options):
        command = [*TORCHRUN, *ON_LOOPBACK, f"--nproc-per-node={ranks}", TRAINING, *jobs]
        return run(*command, env={"OMP_NUM_THREADS": "1"}, **options)

    return start


def passed(output):
    return sorted(line.split()[0] for line in output.splitlines() if line.endswith(" passed"))


@pytest.mark.parametrize(
    ("ranks", "jobs"),
    [
        (2, "ddp sync_batch_norm calls"),
        pytest.param(2, "fsdp tensor_parallel pipeline trainer", marks=long),
        pytest.param(3, "ddp sync_batch_norm calls fsdp tensor_parallel pipeline", marks=long),
        pytest.param(8, "ddp fsdp", marks=long),
    ],
)
def test_ranks_train_like_one_cpu_process(torchrun, ranks, jobs):
    assert passed(torchrun(ranks, *jobs.split()).stdout) == sorted(jobs.split() * ranks)


@long
def test_a_dry_run_sizes_fsdp_on_eight_cards(torchrun, tmp_path):
    torchrun(8, "large_fsdp", options=["--dry", "--report", tmp_path / "report.json"])
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["dry"]["verdict"] == "fits"
    weights = 16 * 16384**2 * 4
    for rank, device in enumerate(report["devices"]):
        # An eighth each of the weights, their gradients and AdamW's two moments, and some more.
        assert weights / 2 < device["used_memory_peak"] < weights
        (scatters,) = (c for c in device["collectives"] if c["name"] == "ncclReduceScatter")
        assert (scatters["rank"], scatters["count"], scatters["bytes"]) == (rank, 16, weights)


@long
def test_ranks_that_disagree_stop_the_job(torchrun):
    result = torchrun(2, "disagree", check=False)
    assert result.returncode != 0
    assert "wrong values" not in result.stdout
    assert "rank 1 is in ncclAllReduce of 5 float32" in result.stderr


class Host:
    """A network namespace, which lasts as long as its first process."""

    def __init__(self, stack):
        command = ["unshare", "--net", "sh", "-c", "echo; read _"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.pid = (keeper := stack.enter_context(subprocess.Popen(command, **pipes))).pid
        if not keeper.stdout.readline():
            pytest.skip("making a network namespace needs root")
        self.stack, self.enter = stack, ["nsenter", f"--net=/proc/{self.pid}/ns/net"]

    def ip(self, words):
        subprocess.run([*self.enter, "ip", *words.split()], check=True)

    def start(self, softwarp, *command):
        env = {"NCCL_SOCKET_IFNAME": "wire", "OMP_NUM_THREADS": "1"}
        process = subprocess.Popen(
            [*self.enter, softwarp, "run", "--gpu", "a100:2", "--", *command],
            env=os.environ | env | {"PYTHONPATH": str(TRAINING.parent.parent)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.stack.enter_context(process)
        self.stack.callback(process.terminate)
        return process


@pytest.fixture
def hosts():
    """Two hosts, 192.0.2.1 and 192.0.2.2, with a wire between them and no other way out."""
    with contextlib.ExitStack() as stack:
        pair = [Host(stack), Host(stack)]
        pair[0].ip(f"link add wire type veth peer name wire netns {pair[1].pid}")
        for number, host in enumerate(pair, 1):
            host.ip(f"address add 192.0.2.{number}/24 dev wire")
            host.ip("link set wire up")
            host.ip("link set lo up")
        yield pair


@long
def test_two_hosts_train_together(hosts, softwarp):
    job = [*TORCHRUN, "--nnodes=2", "--nproc-per-node=2", "--master-addr=192.0.2.1"]
    nodes = [
        host.start(softwarp, *job, f"--node-rank={index}", TRAINING, "ddp", "calls")
        for index, host in enumerate(hosts)
    ]
    for node in nodes:
        assert passed(node.communicate(timeout=240)[0]) == ["calls", "calls", "ddp", "ddp"]
        assert node.returncode == 0


@long
def test_a_host_that_falls_silent_is_noticed(hosts, softwarp):
    code = "import sys, nccl.scenarios.faults as m; m.sum_until_it_fails(sys.argv[1])"
    nodes = [
        host.start(softwarp, sys.executable, "-uc", code, str(i)) for i, host in enumerate(hosts)
    ]
    print(nodes[0].stdout.readline(), file=nodes[1].stdin, flush=True)
    assert [node.stdout.readline() for node in nodes] == ["joined\n"] * 2
    hosts[1].ip("link set wire down")
    cut = time.monotonic()
    for node, other in zip(nodes, (1, 0), strict=True):
        assert f"rank {other} has died or cannot be reached" in node.stdout.readline()
    assert time.monotonic() - cut < 10
