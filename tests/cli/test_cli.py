"""The `softwarp` command."""

import os
import re
import shutil
import subprocess
import sys

import pytest


@pytest.fixture
def cli(softwarp):
    def call(*arguments, env=None, program=softwarp, **options):
        env = {**os.environ, **(env or {})}
        return subprocess.run(
            [program, *arguments], env=env, capture_output=True, text=True, **options
        )

    return call


def variables(listing):
    pairs = (entry.split("=", 1) for entry in listing.split("\0") if entry)
    return {
        name: value for name, value in pairs if name.endswith(("PATH", "AUDIT", "_GPU", "TUNABLES"))
    }


def test_run_passes_on_arguments_input_output_and_status(cli):
    script = 'cat; printf "[%s]" "$@"; exit 37'
    result = cli("run", "--quiet", "sh", "-c", script, "sh", "--gpu", "", "a b", "--", input="in")
    assert (result.returncode, result.stdout, result.stderr) == (37, "in[--gpu][][a b][--]", "")


def test_run_loads_nothing_into_a_program_that_does_not_use_cuda(cli):
    maps = cli("run", "cat", "/proc/self/maps").stdout
    assert set(re.findall(r"lib(?:softwarp|cuda|stdc)\w*", maps)) == {"libsoftwarp_audit"}


def static_tls_library(path, size):
    source = f"static __thread char cache[{size}]; char* get(void) {{ return cache; }}"
    build = ["cc", "-shared", "-fPIC", "-ftls-model=initial-exec", "-xc", "-", "-o", path]
    subprocess.run(build, input=source, text=True, check=True)
    return str(path)


# jemalloc needs about 3,000 bytes, and rustc's librustc_driver about 24,000.
@pytest.mark.parametrize("sizes", [[3000], [24000], [3000, 3000, 3000, 1 << 20]])
@pytest.mark.parametrize("subcommand", ["run", "trace"])
def test_libraries_with_static_tls_load_as_they_do_without_softwarp(
    cli, tmp_path, subcommand, sizes
):
    libraries = [static_tls_library(tmp_path / f"{i}.so", size) for i, size in enumerate(sizes)]
    script = tmp_path / "script"
    script.write_text('#!/bin/sh\nprintf "[%s]" "$0" "$@"; cat')
    script.chmod(0o755)
    preload = f"LD_PRELOAD={':'.join(libraries)}"
    result = cli(subcommand, "env", preload, script, "a b", "", input="in", cwd=tmp_path)
    assert (result.stdout, result.stderr) == (f"[{script}][a b][]in", "")


def test_a_program_that_has_started_is_never_restarted_for_static_tls(cli, tmp_path):
    library = static_tls_library(tmp_path / "large.so", 1 << 20)
    code = f"print('started', flush=True); import ctypes; ctypes.CDLL({library!r})"
    result = cli("run", sys.executable, "-c", code)
    assert result.stdout == "started\n"
    assert "static TLS" in result.stderr  # As without Softwarp.


def test_the_users_tunables_are_kept(cli):
    def seen(tunables):
        return cli("run", "printenv", "GLIBC_TUNABLES", env={"GLIBC_TUNABLES": tunables}).stdout

    assert seen("glibc.malloc.check=0").startswith("glibc.malloc.check=0:")
    assert seen("glibc.rtld.optional_static_tls=9000") == "glibc.rtld.optional_static_tls=9000\n"


def test_a_flag_overrides_its_variable(cli):
    show = ("printenv", "SOFTWARP_GPU", "SOFTWARP_ENGINE", "SOFTWARP_TORCH", "SOFTWARP_QUIET")
    env = {"SOFTWARP_GPU": "wrong", "SOFTWARP_TORCH": "bridge", "SOFTWARP_DRY": "0"}
    result = cli("run", "--gpu=a100:2", "--engine", "interpreter", "--quiet", *show, env=env)
    assert result.stdout.split() == ["a100:2", "interpreter", "bridge", "1"]


def test_exact_is_a_switch(cli):
    assert cli("run", "--exact", "printenv", "SOFTWARP_EXACT").stdout == "1\n"
    result = cli("run", "true", env={"SOFTWARP_EXACT": "very"})
    assert result.returncode == 2
    assert "SOFTWARP_EXACT: invalid value 'very'" in result.stderr


def test_nested_runs_keep_the_users_paths_and_add_nothing_twice(cli, softwarp, build_dir):
    env = {"PYTHONPATH": "/mine::/yours"}
    once = variables(cli("run", "--gpu", "a100:2", "env", "-0", env=env).stdout)
    twice = variables(cli("run", "--gpu", "a100:2", softwarp, "run", "env", "-0", env=env).stdout)
    assert once == twice
    assert once["PYTHONPATH"] == f"{build_dir}/lib/softwarp/python:/mine::/yours"


def test_env_quotes_what_run_would_set_wherever_softwarp_lies(cli, softwarp, build_dir, tmp_path):
    home = tmp_path / "it's a `place` $(here)"
    (home / "bin").mkdir(parents=True)
    moved = shutil.copy(softwarp, home / "bin")
    assert "libsoftwarp_audit.so is missing" in cli("run", "true", program=moved).stderr
    (home / "lib").symlink_to(build_dir / "lib")

    exports = cli("env", "--gpu", "a100:3", program=moved).stdout
    evaluated = variables(cli("-c", exports + "env -0", program="sh").stdout)
    assert evaluated == variables(cli("run", "--gpu", "a100:3", "env", "-0", program=moved).stdout)
    assert evaluated["LD_AUDIT"] == f"{home}/lib/libsoftwarp_audit.so"


def test_a_profiles_path_survives_a_change_of_directory(cli, softwarp, root_dir, tmp_path):
    profile = (root_dir / "profiles/a100.yaml").read_text()
    (tmp_path / "mine.yaml").write_text(profile.replace("A100-SXM4-80GB", "Mine"))
    inner = ("sh", "-c", 'cd / && "$0" gpus', softwarp)
    result = cli("run", "--gpu", "mine.yaml:2,a100", *inner, cwd=tmp_path)
    cards = re.findall(r"^GPU \d+: Fake NVIDIA (\w+)", result.stdout, re.M)
    assert cards == ["Mine", "Mine", "A100"]


def test_gpus_lists_the_profiles_and_the_default_machine(cli):
    listing = cli("gpus").stdout
    assert re.search(r"^a100 +Fake NVIDIA A100-SXM4-80GB +8\.0 +108 +81920 MiB$", listing, re.M)
    assert len(set(re.findall(r"UUID: (GPU-[-0-9a-f]{36})", listing))) == 8


def test_version_and_help(cli):
    assert re.fullmatch(r"softwarp \d+\.\d+\.\d+\n", cli("--version").stdout)
    assert "--gpu SPEC" in cli("--help").stdout
    assert cli("run", "--help").stdout == cli("--help").stdout
    assert (cli().returncode, cli().stderr) == (2, cli("--help").stdout)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("run", 2, "run needs a command"),
        ("run --", 2, "run needs a command"),
        ("run no-such-program", 127, "'no-such-program': command not found"),
        ("run /dev/null", 126, "'/dev/null': Permission denied"),
        ("run --gpu", 2, "--gpu needs a value"),
        ("run --gpu z80 echo ran", 2, "unknown card 'z80'"),
        ("run --gpu a100:0 echo ran", 2, "the count '0'"),
        ("run --gp a100 echo ran", 2, "unknown flag '--gp'"),
        ("run -gpu a100 echo ran", 2, "unknown flag '-gpu'"),
        ("run --dry=1 echo ran", 2, "unknown flag '--dry=1'"),
        ("run -x echo ran", 2, "unknown flag '-x'"),
        ("run --check --dry echo ran", 2, "--check has nothing to check under --dry"),
        ("run --report= echo ran", 2, "--report: the path is empty"),
        ("run --trace /dev/null echo ran", 2, "--trace: /dev/null is not a plain file"),
        ("run --engine fast echo ran", 2, "--engine: invalid value 'fast'; expected auto, int"),
        ("run --torch cpu echo ran", 2, "--torch: invalid value 'cpu'; expected bridge or k"),
        ("trace", 2, "trace needs a command"),
        ("trace -o /dev/null echo ran", 2, "-o: /dev/null is not a plain file"),
        ("trace -o/dev/null echo ran", 2, "-o: /dev/null is not a plain file"),
        ("trace --gpu a100 echo ran", 2, "unknown flag '--gpu'"),
        ("run -o trace.json echo ran", 2, "unknown flag '-o'"),
        ("env extra", 2, "unexpected argument 'extra'"),
        ("smi -q", 2, "'-q' is not supported"),
        ("walk", 2, "unknown subcommand 'walk'"),
    ],
)
def test_wrong_usage_gets_one_line_that_names_the_cause(cli, arguments, status, message):
    result = cli(*arguments.split())
    assert (result.returncode, result.stdout) == (status, "")
    assert re.fullmatch(f"softwarp: .*{re.escape(message)}.*\n", result.stderr)


@pytest.mark.parametrize("name", ["SOFTWARP_GPU", "SOFTWARP_CHECK", "SOFTWARP_QUIET"])
def test_a_wrong_variable_is_named(cli, name):
    result = cli("run", "echo", "ran", env={name: "wrong"})
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith(f"softwarp: {name}: ")


@pytest.mark.parametrize("flag", [["--shuffle", "7"], ["--shuffle=7"], ["--shuffle", "7", "--"]])
def test_shuffle_prints_its_seed_and_passes_it_on(cli, flag):
    result = cli("run", *flag, "printenv", "SOFTWARP_SHUFFLE", env={"SOFTWARP_QUIET": "0"})
    assert result.stdout == "7\n"
    assert "--shuffle 7 " in result.stderr


def test_shuffle_draws_a_seed_if_it_is_given_none(cli):
    command = ["printenv", "SOFTWARP_SHUFFLE"]
    env = {"SOFTWARP_QUIET": "0"}
    runs = [
        cli("run", "--shuffle", *command, env=env),
        cli("run", "--shuffle", "--check", *command, env=env),
        cli("run", *command, env={**env, "SOFTWARP_SHUFFLE": "random"}),
    ]
    assert len({int(each.stdout) for each in runs}) == len(runs)
    assert all(f"--shuffle {int(each.stdout)} " in each.stderr for each in runs)


@pytest.mark.parametrize(
    "flag", ["--shuffle=x", "--shuffle=", "--shuffle -1", "--shuffle 1.5", f"--shuffle {2**64}"]
)
def test_a_bad_seed_is_refused(cli, flag):
    result = cli("run", *flag.split(), "true")
    assert result.returncode == 2
    assert "--shuffle: invalid value" in result.stderr
