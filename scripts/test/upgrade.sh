#!/usr/bin/env bash
# Builds the last release from git history, then upgrades from it to today's module and rolls back.
set -euo pipefail
cd "$(dirname "$0")/../.."

release=532b47d
target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
source=$target/releases/$release

scripts/deps.sh compiler server faketime
if [[ ! -d $source ]]; then
    git cat-file -e "$release^{commit}" 2>/dev/null || git fetch --quiet --unshallow || {
        echo "The last release is built from commit $release, so this needs a clone with its history." >&2
        exit 1
    }
    mkdir -p "$source.part"
    git archive "$release" | tar -x -C "$source.part"
    # Under a name of its own, it can share today's target folder and the dependencies in it.
    sed -i 's/^\[lib\]$/&\nname = "expset_released"/' "$source.part/Cargo.toml"
    mv "$source.part" "$source"
fi
# Optimising it would take most of the time, and this test measures none.
cargo build --release --locked --manifest-path "$source/Cargo.toml" --target-dir "$target" \
    --config profile.release.package.expset.opt-level=0

# shellcheck disable=SC2086 # The flags are several words.
EXPSET_RELEASED=$target/release/libexpset_released.so \
    cargo test --locked ${CARGO_FLAGS:-} --test server -- --ignored releases::
