# shellcheck shell=bash
# What the scripts that pack a release share.

version=$(cargo pkgid)
version=${version##*[#@]}

audit=${EXPSET_AUDIT:-$(dirname "$EXPSET_MODULE")/expset-audit}
# shellcheck disable=SC2034 # The scripts that source this use it.
monitoring=(prometheus/expset.lua prometheus/alerts.yml)

umask 022
mkdir -p dist
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

# The newest glibc whose symbols the library or the audit uses. Empty where there is no glibc.
needed_glibc() {
    objdump -p "$EXPSET_MODULE" "$audit" | sed -n 's/.* GLIBC_\([0-9.]*\)$/\1/p' | sort -V | tail -n 1
}

# Usage: write_checksum NAME, of a file in dist/
write_checksum() { (cd dist && sha256sum "$1" >"$1.sha256"); }

# Usage: copy_manual FOLDER
# With it go the examples and the packages' pages, which it links to.
copy_manual() {
    local pages=(README.md CHANGELOG.md docs examples clients/*/README.md clients/conformance/cases)
    tar -c --exclude={node_modules,target,__pycache__} --mode=u=rwX,go=rX "${pages[@]}" |
        tar -x --no-same-owner -C "$1"
}
