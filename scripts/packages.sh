# shellcheck shell=bash
# Sourced by the other scripts: installs the packages that are missing.

# shellcheck disable=SC2034 # The scripts that source this file use it.
BUILD_PACKAGES=(gcc g++ make pkg-config libc6-dev libevent-dev libinih-dev libv4l-dev libjpeg-dev
    libsystemd-dev libjansson-dev libmosquitto-dev libmuparser-dev libcminpack-dev libpng-dev
    libtiff-dev libssl-dev libcurl4-openssl-dev)

# One row for each module. A module is left out where the distribution lacks its packages.
MODULE_PACKAGES=(
    "libaravis-dev libusb-1.0-0-dev"
    "libgstreamer-plugins-base1.0-dev"
    "libcfitsio-dev"
    "libhdf5-dev"
)

# Tools live outside the checkout, where test/checks.mk looks for them too.
export TOOLS=${TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/roicast}

is_debian() {
    grep -qsx 'ID=debian' /etc/os-release
}

is_x86_64() {
    [[ $(uname -m) == x86_64 ]]
}

install_packages() {
    if ! command -v dpkg-query > /dev/null; then
        echo "This is not Debian or Ubuntu. Going on; these packages' equivalents are needed: $*" >&2
        return 0
    fi

    local package missing=() as_root=()
    for package in "$@"; do
        dpkg-query -W -f '${Status}\n' "$package" 2> /dev/null | grep -q 'ok installed' ||
            missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0

    echo "Installing the missing packages: ${missing[*]}" >&2
    if ((EUID != 0)); then
        if ! command -v sudo > /dev/null; then
            echo "There is no sudo. As root, run: apt-get install ${missing[*]}" >&2
            return 1
        fi
        as_root=(sudo)
    fi
    # One broken third-party source fails the update, and the install may work all the same.
    "${as_root[@]}" apt-get update -qq || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get -o DPkg::Lock::Timeout=300 install -y -qq --no-install-recommends "${missing[@]}" > /dev/null
}

install_module_packages() {
    local row
    for row in "${MODULE_PACKAGES[@]}"; do
        # shellcheck disable=SC2086 # A row is a list.
        install_packages $row || echo "Going on without $row." >&2
    done
}

# install_toolkit NAME ARGUMENTS...: from conda-forge into $TOOLS/NAME. Does nothing without micromamba,
# or on a machine other than x86-64.
install_toolkit() {
    local prefix=$TOOLS/$1
    shift
    [[ ! -e $prefix/installed ]] && is_x86_64 && command -v micromamba > /dev/null || return 0
    echo "Installing $* into $prefix" >&2
    rm -rf "$prefix"
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
        "$@" > /dev/null
    touch "$prefix/installed"
}

install_epics_base() {
    install_toolkit epics epics-base=7.0.9
}

# unpack_package NAME: a Debian package's files into $TOOLS/NAME, for one whose installation would
# start a service. Does nothing where apt cannot get it.
unpack_package() {
    local folder=$TOOLS/$1
    [[ ! -e $folder/installed ]] && command -v apt-get > /dev/null || return 0
    echo "Unpacking $1 into $folder" >&2
    mkdir -p "$folder"
    (
        cd "$folder" || exit
        apt-get download -qq "$1" || { apt-get update -qq; apt-get download -qq "$1"; } || exit
        dpkg-deb -x ./*.deb . && rm ./*.deb && touch installed
    ) 2> /dev/null || echo "Cannot get $1, so its tests are skipped." >&2
}

# install_python_packages NAMES...: into $TOOLS/python, at the versions in test/requirements.txt.
install_python_packages() {
    local venv=$TOOLS/python
    local stamp=$venv/installed/$*
    if ! "$venv/bin/python" -c 'import pip' 2> /dev/null; then
        install_packages python3-venv
        /usr/bin/python3 -m venv --clear "$venv"
    fi
    cmp -s test/requirements.txt "$stamp" && return
    echo "Installing $* into $venv" >&2
    "$venv/bin/pip" install --quiet --constraint test/requirements.txt "$@"
    install -D -m 644 test/requirements.txt "$stamp"
}

# make_image NAME SCRIPT OTHER-INPUTS...: $TOOLS/NAME from Debian's packages, and again when an input
# changes. Does nothing on another distribution.
make_image() {
    local folder=$TOOLS/$1 inputs as_root=()
    inputs=$(cat test/debian_root.sh "${@:2}" | sha256sum)
    ! grep -qsxF "$inputs" "$folder/installed" && is_debian || return 0
    install_packages mmdebstrap
    ((EUID == 0)) || as_root=(sudo)
    echo "Making $folder" >&2
    rm -rf "$folder"
    "${as_root[@]}" "$2" "$folder"
    "${as_root[@]}" chown -R "$EUID" "$folder"
    echo "$inputs" > "$folder/installed"
}
