#!/usr/bin/env bash
# Tests expset-audit against real servers. TEST filters by name.
set -euo pipefail
cd "$(dirname "$0")/../.."

scripts/deps.sh compiler server faketime openssl
# These tests are too short to repay optimising.
# shellcheck disable=SC2086 # The flags are several words.
cargo test --locked ${CARGO_FLAGS:-} --config profile.dev.opt-level=0 -p expset-audit -- ${TEST:+"$TEST"}
