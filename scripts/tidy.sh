#!/usr/bin/env bash
# Runs clang-tidy, on all cores, over each of the project's sources that a build folder compiles.
set -euo pipefail

build=$1
# The analyser would follow 225,000 steps of each function, which takes several times as long.
flags=(-fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=25000)
sed -n 's/^ *"file": "\(.*\)",\{0,1\}$/\1/p' "$build/compile_commands.json" |
    grep -vF "$(realpath "$build")/" | sort -u |
    xargs -d '\n' -n 4 -P "$(getconf _NPROCESSORS_ONLN)" \
        clang-tidy -p "$build" --quiet "${flags[@]/#/--extra-arg=}"
