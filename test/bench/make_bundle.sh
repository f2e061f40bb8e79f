#!/usr/bin/env bash
# make_bundle.sh FOLDER PROGRAM...: the programs, the libraries that they need, and `run`.
set -euo pipefail

folder=$1
shift
rm -rf "$folder"
mkdir -p "$folder/lib"
install -s "$@" "$folder"
install "$(dirname "$0")/run_bundle.sh" "$folder/run"

# The C library stays the machine's own, because its NVIDIA driver is loaded against it.
ldd "$@" | awk '$2 == "=>" { print $3 }' | sort -u |
    grep -vE '/(libc|libm|libdl|librt|libpthread|ld-linux[^/]*)\.so' |
    xargs -r cp --dereference --target-directory "$folder/lib"

echo "Made $folder ($(du -sm "$folder" | cut -f1) MB). Copy it to the machine with the GPU, and there start: ./run"
