#!/usr/bin/env bash
# All that needs a real NVIDIA GPU. It runs every part whatever the others do, each within its share
# of ten minutes, and names those that failed. It needs no network once `make gpu-setup` has run.
set -uo pipefail
cd "$(dirname "$0")/.."

python=.venv/bin/python
gpus=$(nvidia-smi --list-gpus 2>/dev/null | grep -c '^GPU')
if ((gpus == 0)); then
    echo "gpu-check needs an NVIDIA GPU, and nvidia-smi lists none" >&2
    exit 2
fi
# Programs at the default precision would otherwise round as TF32, and miss their tolerances.
exact=(env NVIDIA_TF32_OVERRIDE=0 PLAIT_DEVICES=cuda)
PLAIT_CACHE_DIR=$(mktemp -d)
export PLAIT_CACHE_DIR PYTHONPATH=$PWD/build/gpu${PYTHONPATH:+:$PYTHONPATH}
trap 'rm -rf "$PLAIT_CACHE_DIR"' EXIT
PATH=$PATH:$(echo build/gpu/nvidia/*/bin)
failed=()

# part NAME SECONDS COMMAND...
part() {
    echo "== $1"
    timeout "$2" "${@:3}" || failed+=("$1 (status $?)")
}

part tests 70 $python -m pytest -q tests/cuda --gpu $((gpus < 4 ? gpus : 4))
part "sync cases" 10 "${exact[@]}" build/release/tests/unit/test_sync_cases --on-device
part conformance 150 "${exact[@]}" $python tests/conformance/run.py compiled 'testdata/*.mlir'
for tool in memcheck racecheck; do
    part $tool 50 compute-sanitizer --tool $tool --error-exitcode 1 \
        $python -m pytest -q tests/cuda/test_cuda_kernels.py --gpu 1 \
        -k 'every_scheduler or warps or shared_memory or resident or nested'
done
part workloads 265 $python bench/gpu.py --need 1.2

if ((${#failed[@]})); then
    printf 'gpu-check failed: %s\n' "${failed[@]}" >&2
    exit 1
fi
echo "gpu-check passed"
