#!/usr/bin/env bash
# make_guest.sh FOLDER: a kernel with the vivid driver, an initramfs, and a Debian disk image with
# systemd, for guest.py. Needs root.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
# shellcheck source=test/debian_root.sh
source "$here/../debian_root.sh"

mkdir -p "$1"
cd "$1"
trap 'rm -rf root kernel initramfs ./*.deb' EXIT

debian_root root --variant=essential --dpkgopt='path-exclude=/usr/share/locale/*' \
    --include=systemd,systemd-sysv,udev,dbus,kmod,procps,busybox,v4l-utils,python3-numpy \
    --include=libevent-core-2.1-7,libevent-extra-2.1-7,libjansson4,libinih1,libjpeg62-turbo,libmosquitto1,libmuparser2v5 \
    --include=libcminpack1,libpng16-16,libtiff6,libevent-openssl-2.1-7,libssl3,libcurl4

# Unpacked and not installed, since only a few of its modules are wanted.
package=$(apt-cache depends linux-image-amd64 | awk '$1 == "Depends:" { print $2; exit }')
apt-get download -qq -o APT::Sandbox::User=root "$package"
dpkg -x ./*.deb kernel
version=${package#linux-image-}
cp "kernel/boot/vmlinuz-$version" vmlinuz
[[ -e kernel/lib ]] || ln -s usr/lib kernel/lib
depmod --basedir kernel "$version"

# copy_modules ROOT MODULE...: with all that they depend on.
copy_modules() {
    local target=$1
    shift
    modprobe --dirname "$PWD/kernel" --set-version "$version" --show-depends --all "$@" |
        awk '$1 == "insmod" { print $2 }' | sort -u | while read -r module; do
        install -D -m 644 "$module" "$target/${module#"$PWD/kernel/"}"
    done
    cp "kernel/lib/modules/$version"/modules.{order,builtin*} "$target/lib/modules/$version"
    depmod --basedir "$target" "$version"
}

copy_modules initramfs virtio_pci virtio_blk ext4 crc32c_generic
install -D /bin/busybox initramfs/bin/busybox
install /dev/stdin initramfs/init <<'INIT'
#!/bin/busybox sh
/bin/busybox mkdir -p /dev /root
/bin/busybox mount -t devtmpfs dev /dev
/bin/busybox modprobe -a virtio_pci virtio_blk crc32c_generic ext4
/bin/busybox mount -t ext4 /dev/vda /root
exec /bin/busybox switch_root /root /lib/systemd/systemd
INIT
(cd initramfs && find . | cpio --quiet -o -H newc) > initrd

copy_modules root vivid virtio_console virtio_net 9p 9pnet_virtio
install "$here/agent.sh" root/usr/local/sbin/agent
cat > root/etc/systemd/system/agent.service <<'UNIT'
[Service]
ExecStart=/usr/local/sbin/agent
[Install]
WantedBy=multi-user.target
UNIT
systemctl --quiet --root=root enable agent.service
systemctl --quiet --root=root mask getty.target serial-getty@.service
mke2fs -q -F -t ext4 -d root disk.img 600M > /dev/null
