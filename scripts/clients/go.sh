#!/usr/bin/env bash
# Usage: go.sh build [bench] | check | package FOLDER
# `build` makes the conformance driver, on the oldest and the newest go-redis or, for the benchmark, optimised.
# `check` lints and tests the package on both, then installs it elsewhere and runs its README's example.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=scripts/clients/tools.sh
source scripts/clients/tools.sh

scripts/deps.sh go
version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml | head -n 1)
export GOWORK=off GOGC=400
export EXPSET_MODULE=${EXPSET_MODULE:-$PWD/target/release/libexpset.so}

# go.mod names the oldest.
newest_library=github.com/redis/go-redis/v9@v9.24.1
newest_modules=$tools/go/newest.mod

prepare() {
    mkdir -p "$tools/go"
    cp clients/go/go.mod "$newest_modules"
    cp clients/go/go.sum "${newest_modules%.mod}.sum"
    go -C clients/go get -modfile="$newest_modules" "$newest_library" 2> >(grep -v '^go: \(added\|upgraded\)' >&2)
}

# Most of the time goes into compiling the standard library and go-redis. So all steps share one
# build of them, under the race detector and not optimised.
checked() { go "$1" -race -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w' "${@:2}"; }
oldest() { (cd clients/go && checked "$@"); }
newest() { oldest "$1" -modfile="$newest_modules" "${@:2}"; }

build() {
    prepare
    if [[ ${1:-} == bench ]]; then
        go -C clients/go build -modfile="$newest_modules" -o "$tools/go/driver-bench" ./conformance
    else
        oldest build -o "$tools/go/driver-oldest" ./conformance
        newest build -o "$tools/go/driver-newest" ./conformance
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
    prepare

    step "Go: lint"
    diff /dev/null <(gofmt -d clients/go 2>&1)
    oldest vet ./...

    for library in oldest newest; do
        step "Go: tests, on the $library go-redis"
        "$library" test -vet=off -count=1 -timeout 3m . ./expsettest
    done

    step "Go: the archive, installed elsewhere"
    package "$outside"
    tar -xzf "$outside"/*.tar.gz -C "$outside"
    run_example "$outside/go"
}

case ${1:-} in
build | check | package) "$@" ;;
*) echo "Usage: $0 build [bench] | check | package FOLDER" >&2; exit 2 ;;
esac
