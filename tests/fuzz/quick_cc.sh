#!/bin/sh
# For PLAIT_CC: compiles kernels without optimizing or inlining them, in under half the time.
exec "${CC:-cc}" "$@" -O0 -Dalways_inline=unused
