#!/usr/bin/env bash
# make_sysroot.sh FOLDER: Debian's arm64 libraries, unpacked for cross-compiling and for qemu-user.
set -euo pipefail
# shellcheck source=test/debian_root.sh
source "$(dirname "$0")/../debian_root.sh"

debian_root "$1" --variant=extract --architectures=arm64 --skip=check/qemu \
    --include=libc6-dev,libevent-dev,libinih-dev,libv4l-dev,libsystemd-dev,libjpeg-dev,libcmocka-dev \
    --include=libjansson-dev,libmosquitto-dev,libmuparser-dev,libcminpack-dev,libstdc++-12-dev \
    --include=libpng-dev,libtiff-dev,libssl-dev,libcurl4-openssl-dev

# An absolute link would lead out to this machine's own libraries.
find "$1" -type l -lname '/*' | while read -r link; do
    ln -sfnr "$1$(readlink "$link")" "$link"
done
