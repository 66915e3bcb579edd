#!/usr/bin/env bash
# Installs the system packages that are missing for the given groups: build, python, test, network,
# browser, bench, fuzz, lint, package.
set -euo pipefail

python=${PYTHON:-python3}
missing=()

has_command() { command -v "$1"; }
has_header() { echo "#include <$1>" | "${CC:-cc}" -E -x c -; }
has_library() { PATH=$PATH:/sbin ldconfig -p | grep -F "$1"; }
has_libfuzzer() { ls "$(clang -print-runtime-dir)"/libclang_rt.fuzzer*; }

# need DEBIAN_PACKAGE PROBE...
need() { "${@:2}" >/dev/null 2>&1 || missing+=("$1"); }

for group in "$@"; do
    case $group in
    build)
        need build-essential has_header stdio.h
        need cmake has_command cmake
        need ninja-build has_command ninja
        need libxxhash-dev has_header xxhash.h
        need zlib1g-dev has_header zlib.h
        need libminizip-dev has_header minizip/unzip.h
        ;;
    python) need python3-venv "$python" -c 'import ensurepip, venv' ;;
    test)
        need libcmocka-dev has_header cmocka.h
        need libdlpack-dev has_header dlpack/dlpack.h
        need opencl-c-headers has_header CL/cl.h
        need ocl-icd-libopencl1 has_library libOpenCL.so.1
        need pocl-opencl-icd test -e /etc/OpenCL/vendors/pocl.icd
        need locales test -e /usr/share/i18n/charmaps
        need oclgrind has_command oclgrind
        need clang has_command clang
        need qemu-user has_command qemu-aarch64
        if [[ $(uname -m) == x86_64 ]]; then
            need gcc-aarch64-linux-gnu has_command aarch64-linux-gnu-gcc
            need libc6-dev-arm64-cross test -e /usr/aarch64-linux-gnu/include/stdio.h
        fi
        need openmpi-bin has_command mpirun.openmpi
        ;;
    package)
        need ccache has_command ccache
        need g++ has_command c++
        need git has_command git
        need pkgconf has_command pkg-config
        ;;
    browser)
        has_command chromium >/dev/null ||
            need chromium-headless-shell has_command chromium-headless-shell
        ;;
    network) need iproute2 has_command ip ;;
    bench)
        need libopenblas0-pthread has_library libopenblas.so.0
        need libdnnl-dev has_library 'libdnnl.so '
        ;;
    fuzz) need libclang-rt-dev has_libfuzzer ;;
    lint)
        need clang-format has_command clang-format
        need clang-tidy has_command clang-tidy
        ;;
    *)
        echo "$0: no group named $group" >&2
        exit 2
        ;;
    esac
done

if ((${#missing[@]})); then
    as_root=()
    ((EUID == 0)) || as_root=(sudo)
    if ! has_command apt-get >/dev/null || ! has_command "${as_root[0]:-env}" >/dev/null; then
        echo "Plait needs these Debian packages, or this system's equivalents: ${missing[*]}" >&2
        echo "Installing them takes apt-get, and root or sudo. Install them and run this again." >&2
        exit 1
    fi
    echo "Installing ${missing[*]}"
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "${missing[@]}"
fi

if [[ " $* " == *" python "* ]] && ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "JAX needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12" >&2
    exit 1
fi
