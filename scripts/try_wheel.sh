#!/usr/bin/env bash
# try_wheel.sh WHEEL NVCC
# Installs the wheel, or whatever else pip takes, beside PyTorch in a new environment. There it runs
# a CUDA program and a PyTorch one.
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
place=$(mktemp -d)
trap 'rm -rf "$place"' EXIT

python3 -m venv "$place/venv"
grep -E '^(numpy|torch)==' "$root/requirements/test.txt" >"$place/requirements.txt"
"$place/venv/bin/pip" install --quiet --no-compile "$1" -r "$place/requirements.txt"
"$2" "$root/examples/vector_add.cu" -o "$place/vector_add"
cp "$root/examples/train.py" "$place"

cd "$place"
export PATH=$place/venv/bin:/usr/bin:/bin XDG_CACHE_HOME=$place/cache
softwarp doctor
softwarp run nvidia-smi -L
softwarp run --engine jit ./vector_add
softwarp run python train.py
