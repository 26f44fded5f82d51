#!/usr/bin/env bash
# Lints and tests both client packages, then installs each elsewhere and runs its README's example.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/client-tools.sh
source scripts/client-tools.sh

# Usage: first_block LANGUAGE FILE
first_block() { awk -v start="\`\`\`$1" '/^```$/ && on { exit } on; $0 == start { on = 1 }' "$2"; }

# Usage: check_readme README COMMAND...
check_readme() {
    scripts/with-server.sh "${@:2}" | tee "$outside/printed"
    first_block text "$1" | diff - "$outside/printed"
}

step "Install"
prepare_python
prepare_node
outside=$(mktemp -d)
trap 'wait; rm -rf "$outside"' EXIT
# The tests start it from folders of their own.
REDIS_SERVER=$(realpath -s "$(command -v "$REDIS_SERVER")")

# The tests mostly wait for servers, so they run beside the other steps.
"$venv/bin/pytest" --quiet --tb=short -p no:cacheprovider clients/python >"$outside/python.log" 2>&1 &
python_tests=$!
node --test --test-reporter spec --test-timeout 120000 clients/node/test/*.test.js >"$outside/node.log" 2>&1 &
node_tests=$!

step "Lint"
lint_python clients/python clients/python/src
lint_node clients/node

step "The wheel, installed elsewhere"
build_packages "$outside"
python3 -m venv --without-pip "$outside/venv"
"$venv/bin/pip" --python "$outside/venv/bin/python" install --quiet --no-compile "$outside"/*.whl
first_block python clients/python/README.md >"$outside/example.py"
check_readme clients/python/README.md "$outside/venv/bin/python" "$outside/example.py"

step "The tarball, installed elsewhere"
npm install --prefix "$outside" --prefer-offline "$outside"/*.tgz \
    "redis@$(node -p 'require("redis/package.json").version')"
first_block js clients/node/README.md >"$outside/example.mjs"
check_readme clients/node/README.md node "$outside/example.mjs"
tsc --ignoreConfig --noEmit --allowJs --checkJs --strict --skipLibCheck --module nodenext \
    --typeRoots node_modules/@types --types node "$outside/example.mjs"

step "Python tests"
wait "$python_tests" || { cat "$outside/python.log"; exit 1; }
tail -n 1 "$outside/python.log"

step "Node.js tests"
wait "$node_tests" || { cat "$outside/node.log"; exit 1; }
tail -n 8 "$outside/node.log"

step "Both packages passed"
