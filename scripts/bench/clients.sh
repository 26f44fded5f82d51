#!/usr/bin/env bash
# Usage: [HOLDS=50000] bench-clients.sh [LANGUAGE...]
# Measures each client package as a gateway would use it, and prints a Markdown table.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=scripts/clients/tools.sh
source scripts/clients/tools.sh

choose_languages "$@"
for language in "${languages[@]}"; do
    "scripts/clients/$language.sh" build bench >&2
done
conformance_program bench --holds "${HOLDS:-50000}" "${languages[@]}"
