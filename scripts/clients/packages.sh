#!/usr/bin/env bash
# Usage: packages.sh [LANGUAGE...]
# Builds those client packages in dist/, or else all for which this machine has the tools.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=scripts/clients/tools.sh
source scripts/clients/tools.sh

if (($# == 0)); then
    for language in "${all_languages[@]}"; do
        if scripts/deps.sh --check "$language"; then
            set -- "$@" "$language"
        else
            echo "So the $language package is left out." >&2
        fi
    done
fi
choose_languages "$@"
mkdir -p dist
for language in "${languages[@]}"; do
    "scripts/clients/$language.sh" package "$PWD/dist"
done
ls dist
