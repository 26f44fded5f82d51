#!/usr/bin/env bash
# Usage: client-go.sh build [bench] | check | package FOLDER
# `build` makes the conformance driver: under the race detector or, for the benchmark, optimised.
# `check` lints and tests the package, then installs it elsewhere and runs its README's example.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/client-tools.sh
source scripts/client-tools.sh

scripts/deps.sh go
version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml | head -n 1)
export GOWORK=off

# Most of the time goes into compiling the standard library and go-redis. So every step shares one
# build of them, which is not optimised, and the compiler collects its garbage less often.
checked() { GOGC=400 go "$1" -race -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w' "${@:2}"; }

build() {
    cd clients/go
    if [[ ${1:-} == bench ]]; then
        go build -o "$tools/go/driver" ./conformance
    else
        checked build -o "$tools/go/driver-race" ./conformance
    fi
}

package() {
    mkdir -p "$1"
    tar -czf "$1/expset-go-$version.tar.gz" -C clients --exclude conformance --exclude '*_test.go' go
}

# Usage: run_example FOLDER_OF_THE_PACKAGE
run_example() {
    local app
    app=$(mktemp -d -p "$outside")
    first_block go clients/go/README.md >"$app/main.go"
    (
        cd "$app"
        go mod init app
        go mod edit -require "expset@v$version" -replace "expset=$1"
        go mod tidy
        checked build
    )
    check_readme clients/go/README.md "$app/app"
}

check() {
    outside=$(mktemp -d)
    trap 'rm -rf "$outside"' EXIT

    step "Go: lint"
    diff /dev/null <(gofmt -d clients/go 2>&1)
    (cd clients/go && checked vet ./...)

    step "Go: tests"
    (cd clients/go && checked test -vet=off -c -o "$outside/tests")
    scripts/with-server.sh "$outside/tests" -test.timeout 2m

    step "Go: the archive, installed elsewhere"
    package "$outside"
    tar -xzf "$outside"/*.tar.gz -C "$outside"
    run_example "$outside/go"

    step "Go: the source folder, installed elsewhere"
    run_example "$PWD/clients/go"
}

case ${1:-} in
build | check | package) "$@" ;;
*) echo "Usage: $0 build [bench] | check | package FOLDER" >&2; exit 2 ;;
esac
