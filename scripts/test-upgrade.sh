#!/usr/bin/env bash
# Usage: test-upgrade.sh [build]
# Builds each released module from git history, then upgrades and rolls back between it and today's.
# With `build`, it stops after building.
set -euo pipefail
cd "$(dirname "$0")/.."

releases=(0.1.0:56c8dc4 0.2.0:e326057)
target=$(realpath -m "${CARGO_TARGET_DIR:-target}")

# Usage: build VERSION COMMIT
build() {
    local source=$target/releases/$2
    if [[ ! -d $source ]]; then
        git cat-file -e "$2^{commit}" 2>/dev/null || git fetch --quiet --unshallow || {
            echo "Version $1 is built from commit $2, so this needs a clone with its history." >&2
            exit 1
        }
        mkdir -p "$source.part"
        git archive "$2" | tar -x -C "$source.part"
        # Under a name of its own, it can share today's target folder and the dependencies in it.
        sed -i "s/^\[lib\]$/&\nname = \"expset_${1//./_}\"/" "$source.part/Cargo.toml"
        mv "$source.part" "$source"
    fi
    # Optimising it would take most of the time, and these tests measure none.
    cargo build --release --locked --manifest-path "$source/Cargo.toml" --target-dir "$target" \
        --config profile.release.package.expset.opt-level=0
}

scripts/deps.sh compiler server faketime
for release in "${releases[@]}"; do
    build "${release%:*}" "${release#*:}"
done
[[ ${1:-} != build ]] || exit 0

# shellcheck disable=SC2086 # The flags are several words.
EXPSET_RELEASES=$target/release cargo test --locked ${CARGO_FLAGS:-} --test server -- --ignored releases::
