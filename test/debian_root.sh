# shellcheck shell=bash
# Sourced by the scripts that make a Debian root from this machine's own package source.

# debian_root FOLDER MMDEBSTRAP-OPTIONS...
debian_root() {
    local folder=$1 suite mirror
    shift
    # shellcheck source=/dev/null
    suite=$(source /etc/os-release && echo "$VERSION_CODENAME")
    # shellcheck disable=SC2016 # apt expands it.
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Codename: $suite" | sed -n 1p)
    if [[ -z $mirror ]]; then
        echo "apt knows no Debian source for $suite; run apt-get update" >&2
        return 1
    fi
    mmdebstrap --quiet --aptopt="$(apt-config dump Acquire | grep -i '::proxy' || echo '#')" "$@" \
        "$suite" "$folder" "deb $mirror $suite main"
}
