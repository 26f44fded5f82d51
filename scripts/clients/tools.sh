# shellcheck shell=bash
# What the scripts for the client packages and the examples share. They run in the project's root.

tools=$PWD/target/client-tools
venv=$tools/venv
# The second folder is where deps.sh installs Go, if the machine's own is too old.
export PATH=$PWD/node_modules/.bin:${XDG_CACHE_HOME:-$HOME/.cache}/expset/go/bin:$PATH
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore RUFF_NO_CACHE=true
export MYPY_CACHE_DIR=$tools/mypy npm_config_audit=false npm_config_fund=false
mkdir -p "$tools"

step() { printf '\n== %s\n' "$*"; }

# Usage: unless_current FILE STAMP COMMAND...
# Runs COMMAND unless it has succeeded since FILE last changed.
unless_current() {
    cmp -s "$1" "$2" && return
    "${@:3}"
    cp "$1" "$2"
}

# Usage: first_block LANGUAGE FILE
first_block() { awk -v start="\`\`\`$1" '/^```$/ && on { exit } on; $0 == start { on = 1 }' "$2"; }

# Usage: check_readme README COMMAND...
# Runs COMMAND on a server of its own. It must print the README's first block of text.
check_readme() {
    local printed
    printed=$(scripts/servers/with-server.sh "${@:2}") || { echo "$printed"; return 1; }
    echo "$printed"
    diff <(first_block text "$1") - <<<"$printed"
}

make_venv() {
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --no-compile -r clients/python/requirements-dev.txt
    "$venv/bin/pip" install --quiet --no-build-isolation --editable clients/python
}

# Distributions often ship older versions, and the clients then fail in obscure ways.
prepare_python() {
    if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
        echo "Python 3.11 or later is needed." >&2
        exit 1
    fi
    unless_current clients/python/requirements-dev.txt "$venv/installed" make_venv
}

prepare_node() {
    if ! node -e 'const [a, b] = process.versions.node.split(".");
                  process.exit(a > 20 || (a == 20 && b >= 19) ? 0 : 1)'; then
        echo "Node.js 20.19 or later is needed: see https://nodejs.org" >&2
        exit 1
    fi
    unless_current package-lock.json node_modules/.installed npm ci
    tsc -p clients/node
}

# Usage: lint_python FOLDER...
lint_python() {
    "$venv/bin/ruff" check "$@"
    "$venv/bin/ruff" format --check --exclude '*.md' "$@"
    "$venv/bin/mypy" --strict "$@"
}

# Usage: lint_node FOLDER
lint_node() {
    oxlint --deny-warnings "$1"
    prettier --check "$1/**/*.{ts,js,html,css}"
}

all_languages=(python node java go)

# Usage: choose_languages [LANGUAGE...]
# Sets `languages` to those, or to all. If tools are missing for any, it says which and exits.
choose_languages() {
    languages=("$@")
    (($#)) || languages=("${all_languages[@]}")
    for language in "${languages[@]}"; do
        [[ " ${all_languages[*]} " == *" $language "* ]] && continue
        echo "There is no package for '$language'. The languages are: ${all_languages[*]}" >&2
        exit 2
    done
    scripts/deps.sh --check "${languages[@]}" && return
    echo "Or name only the languages that you have, as in: make clients LANGUAGES='python node'" >&2
    exit 1
}

# Usage: conformance_program MODULE [ARGUMENT...]
conformance_program() { PYTHONPATH=clients python3 -m "conformance.runner.$1" "${@:2}"; }
