#!/usr/bin/env bash
# Packs the built library, an example configuration and the manual into dist/.
set -euo pipefail

version=$(cargo pkgid)
name=expset-${version##*[#@]}-$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m)
mkdir -p dist
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

mkdir "$stage/$name"
cp -R "$EXPSET_MODULE" expset.conf README.md LICENSE docs "$stage/$name"
tar -czf "dist/$name.tar.gz" -C "$stage" "$name"
(cd dist && sha256sum "$name.tar.gz" >"$name.tar.gz.sha256")
echo "dist/$name.tar.gz"
