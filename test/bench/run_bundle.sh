#!/bin/sh
# Checks roicast's CUDA back end on this machine's GPU, and then measures it.
# Needs only the NVIDIA driver. Arguments go to the benchmark.
set -eu

here=$(dirname "$(readlink -f "$0")")
export LD_LIBRARY_PATH="$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"

"$here/roicastd" --version
"$here/roicastd" --self-test
echo
exec "$here/gpu_bench" "$@"
