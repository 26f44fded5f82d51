#!/usr/bin/env bash
# Usage: python.sh build | check | package FOLDER
#   build     installs the tools, and the package for the conformance driver
#   check     lints and tests it and the LLM gateway, and runs its README's example from a wheel
#   package   builds the wheel in FOLDER
set -euo pipefail
if [[ ${1:-} == package && -n ${2:-} ]]; then
    destination=$(realpath -m "$2")
fi
cd "$(dirname "$0")/../.."
# shellcheck source=scripts/clients/tools.sh
source scripts/clients/tools.sh

package=clients/python
gateway=examples/llm-gateway
# The oldest supported libraries, which go before the newest on the path.
oldest=$tools/python-oldest
pytest=("$venv/bin/pytest" --quiet --tb=short --disable-warnings -p no:cacheprovider)

install_oldest() {
    rm -rf "$oldest"
    "$venv/bin/pip" install --quiet --no-compile --no-warn-conflicts --target "$oldest" \
        -r "$package/requirements-oldest.txt"
}

build() {
    scripts/deps.sh python
    prepare_python
    unless_current "$package/requirements-oldest.txt" "$oldest/installed" install_oldest
}

# Usage: build_wheel FOLDER
build_wheel() {
    mkdir -p "$1"
    "$venv/bin/pip" wheel --quiet --no-deps --no-build-isolation --wheel-dir "$1" "$package/"
}

check_wheel() {
    build_wheel "$outside"
    python3 -m venv --without-pip "$outside/venv"
    "$venv/bin/pip" --python "$outside/venv/bin/python" install --quiet --no-compile \
        "$outside"/*.whl -r "$package/requirements-oldest.txt"
    first_block python "$package/README.md" >"$outside/example.py"
    check_readme "$package/README.md" "$outside/venv/bin/python" "$outside/example.py"
}

check() {
    scripts/deps.sh server
    # The tests start servers from folders of their own.
    REDIS_SERVER=$(realpath -s "$(command -v "${REDIS_SERVER:-redis-server}")")
    EXPSET_MODULE=$(realpath "${EXPSET_MODULE:-target/release/libexpset.so}")
    export REDIS_SERVER EXPSET_MODULE
    outside=$(mktemp -d)
    trap 'wait; rm -rf "$outside"' EXIT

    # The tests mostly wait, so they run beside the other steps.
    local first second status=0
    "${pytest[@]}" "$package" >"$outside/newest.log" 2>&1 &
    first=$!
    PYTHONPATH=$oldest "${pytest[@]}" "$package" >"$outside/oldest.log" 2>&1 &
    second=$!

    step "Python: lint"
    "$venv/bin/ruff" check "$package" "$gateway"
    "$venv/bin/ruff" format --check --exclude '*.md' "$package" "$gateway"
    "$venv/bin/mypy" --strict "$package"/{src,conformance,tests/typing_examples.py} \
        "$gateway"/{gateway,model}.py

    step "Python: the wheel, installed elsewhere beside arq and limits"
    check_wheel

    step "Python: the LLM gateway"
    "${pytest[@]}" "$gateway"

    step "Python: tests, on the newest libraries and on the oldest"
    wait "$first" || status=$?
    wait "$second" || status=$?
    cat "$outside"/{newest,oldest}.log
    return "$status"
}

case ${1:-}:$# in
    build:*) build ;;
    check:1) build; check ;;
    package:2) build; build_wheel "$destination" ;;
    *) echo "Usage: $0 build | check | package FOLDER" >&2; exit 2 ;;
esac
