#!/usr/bin/env bash
# Usage: all.sh [LANGUAGE...]
# Builds each client package, runs its own checks and the conformance cases, then all four together.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=scripts/clients/tools.sh
source scripts/clients/tools.sh

choose_languages "$@"
# Some tests run in folders of their own.
REDIS_SERVER=$(realpath -s "$(command -v "${REDIS_SERVER:-redis-server}")")
export REDIS_SERVER EXPSET_MODULE=${EXPSET_MODULE:-$PWD/target/release/libexpset.so}
logs=$(mktemp -d)
trap 'wait; rm -rf "$logs"' EXIT

# The checks may build again, so a language's driver does not run beside them.
test_language() {
    "scripts/clients/$1.sh" build
    "scripts/clients/$1.sh" check
    step "Conformance, at $SECONDS s"
    local oldest status=0
    (trap - INT && exec clients/conformance/run "$1" --oldest) &
    oldest=$!
    clients/conformance/run "$1" || status=$?
    wait "$oldest" || status=$?
    return "$status"
}

step "The conformance runner and the launcher"
prepare_python
lint_python clients/conformance clients/servers

# Each language spends much of its time waiting for servers, so they run side by side.
jobs=()
for language in "${languages[@]}"; do
    # A background job would ignore Ctrl-C.
    (trap - INT && test_language "$language") >"$logs/$language" 2>&1 &
    jobs+=($!)
done
failed=()
for index in "${!languages[@]}"; do
    step "${languages[index]}"
    wait "${jobs[index]}" || failed+=("${languages[index]}")
    cat "$logs/${languages[index]}"
done
if ((${#failed[@]})); then
    echo "These failed: ${failed[*]}" >&2
    exit 1
fi

if ((${#languages[@]} == ${#all_languages[@]})); then
    step "All four together"
    conformance_program together
fi
step "The packages passed in $SECONDS s"
