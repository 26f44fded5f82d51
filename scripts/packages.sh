#!/usr/bin/env bash
# Builds the Python wheel and the npm tarball in dist/.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/client-tools.sh
source scripts/client-tools.sh

prepare_python
prepare_node
build_packages "$PWD/dist"
ls dist/*.whl dist/*.tgz
