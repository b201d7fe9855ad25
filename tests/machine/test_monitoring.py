"""A running job as nvidia-smi, `softwarp smi`, nvidia-ml-py, gpustat and nvitop show it."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pynvml as nvml
import pytest
from inside import command

T4, H100 = "Fake NVIDIA Tesla T4", "Fake NVIDIA H100 80GB HBM3"


class Job:
    def __init__(self, softwarp):
        program = [sys.executable, Path(__file__).with_name("job.py")]
        self.process = subprocess.Popen(
            [softwarp, "run", "--quiet", "--gpu", "t4,h100:2", *program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.pid = int(self.process.stdout.readline())

    def __call__(self, line):
        """Runs a command inside the run, and returns both its outputs."""
        print(line, file=self.process.stdin, flush=True)
        lines = []
        while (text := self.process.stdout.readline()) != "\0\n":
            assert text, "the job has ended"
            lines.append(text)
        return "".join(lines)

    def python(self, *arguments):
        return self(shlex.join([sys.executable, *arguments]))

    def check(self, function, *arguments):
        assert self(shlex.join(command(function, *arguments))) == ""

    def end(self):
        self.process.communicate()


@pytest.fixture(scope="module")
def job(softwarp):
    running = Job(softwarp)
    yield running
    running.end()


def look_through_nvml(pid):
    nvml.nvmlInit()
    t4, busy, idle = map(nvml.nvmlDeviceGetHandleByIndex, range(3))
    (process,) = nvml.nvmlDeviceGetComputeRunningProcesses(busy)
    assert (process.pid, process.usedGpuMemory) == (int(pid), 3600 << 20)  # With its context.
    assert nvml.nvmlSystemGetProcessName(process.pid) == sys.executable
    assert nvml.nvmlDeviceGetMemoryInfo(busy, nvml.nvmlMemory_v2).used == 3600 << 20
    assert nvml.nvmlDeviceGetGraphicsRunningProcesses(busy) == []
    assert nvml.nvmlDeviceGetComputeRunningProcesses(idle) == []

    # From NVIDIA's datasheets.
    assert [nvml.nvmlDeviceGetNumGpuCores(card) for card in (t4, busy)] == [2560, 16896]
    assert [nvml.nvmlDeviceGetEnforcedPowerLimit(card) for card in (t4, busy)] == [70e3, 700e3]
    assert nvml.nvmlDeviceGetArchitecture(busy) == nvml.NVML_DEVICE_ARCH_HOPPER
    assert nvml.nvmlDeviceGetMaxPcieLinkGeneration(busy) == 5
    (links,) = nvml.nvmlDeviceGetFieldValues(busy, [nvml.NVML_FI_DEV_NVLINK_LINK_COUNT])
    assert links.value.uiVal == 18

    assert [nvml.nvmlDeviceGetClockInfo(card, nvml.NVML_CLOCK_SM) for card in (busy, idle)] == [
        1980,
        210,
    ]
    assert [nvml.nvmlDeviceGetPerformanceState(card) for card in (busy, idle)] == [0, 8]
    assert nvml.nvmlDeviceGetPowerUsage(idle) == 0.15 * 700_000
    assert nvml.nvmlDeviceGetTemperatureV(idle, nvml.NVML_TEMPERATURE_GPU) == 30

    link = nvml.NVML_P2P_CAPS_INDEX_NVLINK
    assert nvml.nvmlDeviceGetP2PStatus(busy, idle, link) == nvml.NVML_P2P_STATUS_OK
    assert nvml.nvmlDeviceGetP2PStatus(busy, t4, link) == nvml.NVML_P2P_STATUS_NOT_SUPPORTED
    assert nvml.nvmlDeviceGetNvLinkState(busy, 17) == nvml.NVML_FEATURE_ENABLED
    with pytest.raises(nvml.NVMLError_NotSupported):
        nvml.nvmlDeviceGetNvLinkState(t4, 0)
    assert nvml.nvmlDeviceGetTopologyCommonAncestor(t4, busy) == nvml.NVML_TOPOLOGY_HOSTBRIDGE
    near = nvml.nvmlDeviceGetTopologyNearestGpus(busy, nvml.NVML_TOPOLOGY_SYSTEM)
    assert [nvml.nvmlDeviceGetIndex(card) for card in near] == [0, 2]
    cpus = sum(word.bit_count() for word in nvml.nvmlDeviceGetCpuAffinity(busy, 64))
    assert cpus == os.sysconf("SC_NPROCESSORS_CONF")


def test_nvml_shows_another_process_and_the_machine(job):
    job.check(look_through_nvml, job.pid)


def test_gpustat_shows_the_job(job):
    cards = json.loads(job.python("-m", "gpustat", "--json"))["gpus"]
    found = [(card["name"], card["memory.used"], card["memory.total"]) for card in cards]
    assert found == [(T4, 0, 15360), (H100, 3600, 81559), (H100, 0, 81559)]
    (process,) = cards[1]["processes"]
    assert (process["pid"], process["gpu_memory_usage"]) == (job.pid, 3600)


def test_nvitop_shows_the_job(job):
    screen = job.python("-m", "nvitop", "-1", "--no-unicode")
    assert "softwarp:" not in screen
    assert re.search(r" 0 .*T4 ", screen)
    assert "3600MiB / 79.65GiB" in screen
    assert re.search(rf"(?m)^\| +1 +{job.pid} C .* 3600MiB ", screen)


def test_the_table_has_even_lines_and_the_process(job):
    table = job("nvidia-smi")
    assert {len(line) for line in table.splitlines()[1:] if line} == {91}
    assert re.search(r"\| +3600MiB / +81559MiB \|", table)
    assert re.search(rf"\| +1 +N/A +N/A +{job.pid} +C +\S*python\S* +3600MiB \|", table)


def test_queries_print_csv(job):
    assert job("nvidia-smi --query-gpu=index,gpu_name,memory.used,fan.speed --format=csv") == (
        "index, name, memory.used [MiB], fan.speed [%]\n"
        f"0, {T4}, 0 MiB, [N/A]\n1, {H100}, 3600 MiB, [N/A]\n2, {H100}, 0 MiB, [N/A]\n"
    )
    listing = re.findall(r"(?m)^GPU (\d): (.*) \(UUID: (.*)\)$", job("nvidia-smi -L"))
    assert [row[:2] for row in listing] == [("0", T4), ("1", H100), ("2", H100)]
    query = "--query-gpu memory.free,compute_cap --format csv,noheader,nounits"
    for card in ("1", listing[1][2], "0000:02:00.0"):
        assert job(f"nvidia-smi -i {card},0 {query}") == "77479, 9.0\n14912, 7.5\n"
    assert job("nvidia-smi --query-compute-apps=pid,used_memory,gpu_uuid --format=csv") == (
        f"pid, used_gpu_memory [MiB], gpu_uuid\n{job.pid}, 3600 MiB, {listing[1][2]}\n"
    )
    assert "GPU1\tPHB\t X \tNV18\n" in job("nvidia-smi topo -m")


@pytest.mark.parametrize("flags", ["-i 2 -lms 1", "-i=2 -lms=1", "--id=2 --loop-ms 1"])
def test_a_loop_prints_its_header_once(job, flags):
    assert job(f"nvidia-smi {flags} --query-gpu=index | head -4") == "index\n2\n2\n2\n"


@pytest.mark.parametrize("flags", ["-l 1", "-l=1", "--loop=1"])
def test_a_loops_period_may_be_the_next_word(job, flags):
    assert job(f"nvidia-smi {flags} -i 2 --query-gpu=index | head -3") == "index\n2\n2\n"


@pytest.mark.parametrize(
    ("arguments", "cause", "status"),
    [
        ("-i 3", "no card matches '3'", 6),
        ("-i", "-i needs a value", 2),
        ("-l soon", "-l: invalid value 'soon'; expected a whole number", 2),
        ("--query-gpu=index,colour", "unknown field 'colour'", 2),
        ("--query-gpu=index --format=xml", "invalid format 'xml'", 2),
        ("-pm 1", "'-pm' is not supported", 2),
        ("-f out.csv", "'-f' is not supported", 2),  # Not short for --format.
        ("-lgc 100", "'-lgc' is not supported", 2),  # Not -l with a value.
        ("--list", "'--list' is not supported", 2),
        ("topo", "'topo' is not supported", 2),
        ("-m", "'-m' is not supported", 2),
    ],
)
def test_wrong_arguments_are_refused(job, arguments, cause, status):
    message, code = job(f"nvidia-smi {arguments}; echo $?").splitlines()
    assert cause in message
    assert int(code) == status


def expect_samples(pid):
    nvml.nvmlInit()
    card = nvml.nvmlDeviceGetHandleByIndex(1)
    (sample,) = nvml.nvmlDeviceGetProcessUtilization(card, 0)
    assert (sample.pid, sample.smUtil) == (int(pid), 100)
    assert nvml.nvmlDeviceGetTotalEnergyConsumption(card) >= 0.9 * 700_000


def test_utilisation_power_and_temperature_follow_the_load(job):
    def await_utilisation(wanted):
        query = "nvidia-smi --query-gpu=utilization.gpu,power.draw,temperature.gpu"
        for _ in range(300):
            rows = job(f"{query} --format=csv,noheader,nounits").splitlines()
            if rows[1].startswith(f"{wanted}, "):
                assert rows[2] == "0, 105.00, 30"
                return [float(cell) for cell in rows[1].split(",")[1:]]
            time.sleep(0.1)
        pytest.fail(f"the utilisation does not come to {wanted}: {rows}")

    job("spin")
    watts, celsius = await_utilisation(100)
    job.check(expect_samples, job.pid)
    job("rest")
    assert watts == pytest.approx(700, abs=5)
    assert 30 < celsius <= 75
    assert await_utilisation(0)[0] == pytest.approx(105, abs=5)


def test_smi_watches_from_outside_until_the_run_ends(softwarp):
    watched = Job(softwarp)
    starter = watched.process.pid
    query = [softwarp, "smi", f"--run={starter}", "--query-compute-apps=pid,used_memory"]
    with subprocess.Popen([*query, "-lms", "10"], stdout=subprocess.PIPE, text=True) as watcher:
        assert watcher.stdout.readline().startswith("pid")
        assert watcher.stdout.readline() == f"{watched.pid}, 3600 MiB\n"
        watched.end()
        watcher.communicate(timeout=60)
    assert watcher.returncode == 0
    late = subprocess.run(query, capture_output=True, text=True)
    assert (late.returncode, late.stdout) == (6, "")
