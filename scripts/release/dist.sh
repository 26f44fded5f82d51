#!/usr/bin/env bash
# Packs the built library, the audit, an example configuration, the Prometheus files and the manual into dist/.
set -euo pipefail
# shellcheck source=scripts/release/common.sh
source "$(dirname "$0")/common.sh"

name=expset-$version-$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m)
glibc=$(needed_glibc)
needs="$(uname -sm)${glibc:+ with glibc $glibc or later}, and Redis 7.0.12+ or Valkey 8+"

mkdir -p "$stage/$name/prometheus"
cp "${monitoring[@]}" "$stage/$name/prometheus"
cp "$EXPSET_MODULE" "$audit" expset.conf LICENSE "$stage/$name"
copy_manual "$stage/$name"
echo "This build needs $needs." >"$stage/$name/REQUIREMENTS"
tar -czf "dist/$name.tar.gz" -C "$stage" "$name"
write_checksum "$name.tar.gz"
echo "It needs $needs:" >&2
echo "dist/$name.tar.gz"
