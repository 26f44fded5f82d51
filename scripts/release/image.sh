#!/usr/bin/env bash
# Builds the Dockerfile as TAG, on the image BASE, with the first of these tools that is installed.
set -euo pipefail
cd "$(dirname "$0")/../.."

for tool in ${ENGINE:-docker podman buildah}; do
    engine=$(command -v "$tool") && break
done
[[ -n $engine ]] || { echo "Building an image needs ${ENGINE:-docker, podman or buildah}." >&2; exit 1; }
"$engine" build --tag "${TAG:-expset}" ${BASE:+--build-arg "BASE=$BASE"} ${RUST:+--build-arg "RUST=$RUST"} .
