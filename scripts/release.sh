# shellcheck shell=bash
# What the scripts that pack a release share.

version=$(cargo pkgid)
version=${version##*[#@]}

umask 022
mkdir -p dist
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

# The newest glibc whose symbols the library uses. Empty where there is no glibc.
needed_glibc() {
    objdump -p "$EXPSET_MODULE" | sed -n 's/.* GLIBC_\([0-9.]*\)$/\1/p' | sort -V | tail -n 1
}

# Usage: write_checksum NAME, of a file in dist/
write_checksum() { (cd dist && sha256sum "$1" >"$1.sha256"); }
