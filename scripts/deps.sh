#!/usr/bin/env bash
# Usage: deps.sh [--check] NEED...
# Installs what is missing on Debian and Ubuntu. Elsewhere, names the packages and fails.
# With --check it installs nothing, and fails if anything is missing.
set -euo pipefail

only_check=false
if [[ ${1:-} == --check ]]; then
    only_check=true
    shift
fi

has() { command -v "$1" >/dev/null; }
exists() { for pattern; do compgen -G "$pattern" >/dev/null && return; done; return 1; }

has_java() { has javac && [[ $(javac -version 2>&1) =~ javac\ ([0-9]+) ]] && ((BASH_REMATCH[1] >= 17)); }
# The package needs only 1.24, but it is also tested on the newest go-redis.
has_go() { has go && [[ $(go version) =~ go1\.([0-9]+) ]] && ((BASH_REMATCH[1] >= 26)); }

# Debian 12's Go is too old. clients/tools.sh puts this folder on PATH.
go_folder=${XDG_CACHE_HOME:-$HOME/.cache}/expset/go
install_go() {
    has micromamba || { echo "Go 1.26 or later is needed: see https://go.dev/dl" >&2; exit 1; }
    echo "Installing Go from conda-forge into $go_folder" >&2
    micromamba create -q -y -p "$go_folder" -c conda-forge 'go-cgo>=1.26' >&2
}

apt=() dnf=() pacman=() brew=() missing=()
want() {
    apt+=("$1") dnf+=("$2") pacman+=("$3") brew+=("$4")
    [[ " ${missing[*]:-} " == *" $need "* ]] || missing+=("$need")
}

for need; do
    case $need in
    compiler)
        has cargo || { echo "Rust 1.88 or later is needed: see https://rustup.rs" >&2; exit 1; }
        has cc || want build-essential gcc gcc llvm
        [[ -n ${LIBCLANG_PATH:-} || $(uname) == Darwin ]] ||
            exists '/usr/lib/llvm-*/lib/libclang.so' '/usr/lib*/libclang.so' ||
            want libclang-dev clang-devel clang llvm
        ;;
    server)
        if [[ ${REDIS_SERVER:=redis-server} == redis-server ]]; then
            has redis-server || want redis-server redis valkey redis
        elif ! has "$REDIS_SERVER"; then
            echo "REDIS_SERVER=$REDIS_SERVER is not a program" >&2
            exit 1
        fi
        ;;
    faketime)
        [[ $(uname) == Linux ]] || { echo "The tests need Linux, to stop the server's clock." >&2; exit 1; }
        exists '/usr/lib*/faketime/libfaketimeMT.so.1' '/usr/lib/*/faketime/libfaketimeMT.so.1' ||
            want libfaketime libfaketime libfaketime libfaketime
        ;;
    python) python3 -c 'import ensurepip' 2>/dev/null || want python3-venv python3 python python ;;
    node) has npm || want npm nodejs-npm npm node ;;
    java)
        has_java || want default-jdk-headless java-latest-openjdk-devel jdk-openjdk openjdk
        has mvn || want maven maven maven maven
        ;;
    go) PATH=$go_folder/bin:$PATH has_go || missing+=(go) ;;
    etcd) has etcd || want etcd-server etcd etcd etcd ;;
    prometheus)
        has promtool || want prometheus golang-github-prometheus prometheus prometheus
        has prometheus-redis-exporter ||
            want prometheus-redis-exporter redis_exporter prometheus-redis-exporter redis_exporter
        ;;
    buildah) has buildah || want buildah buildah buildah buildah ;;
    openssl) has openssl || want openssl openssl openssl openssl ;;
    chromium) has "${CHROMIUM:-chromium}" || want chromium chromium chromium chromium ;;
    dpkg) has dpkg-shlibdeps || want dpkg-dev dpkg-dev dpkg dpkg ;;
    shellcheck) has shellcheck || want shellcheck ShellCheck shellcheck shellcheck ;;
    valgrind) has valgrind || want valgrind valgrind valgrind valgrind ;;
    *) echo "deps.sh: unknown need '$need'" >&2; exit 2 ;;
    esac
done

if $only_check && ((${#missing[@]})); then
    echo "Missing or too old: ${missing[*]}. To install: scripts/deps.sh ${missing[*]}" >&2
    exit 1
fi

[[ " ${missing[*]:-} " != *" go "* ]] || install_go

if ((${#apt[@]})); then
    if ! has apt-get; then
        cat >&2 <<END
Some packages are missing. Install them, then try again:
  Fedora:  sudo dnf install ${dnf[*]}
  Arch:    sudo pacman -S ${pacman[*]}
  macOS:   brew install ${brew[*]}
END
        exit 1
    fi
    as_root=()
    ((EUID == 0)) || as_root=(sudo)
    echo "Installing with ${as_root[*]:+sudo }apt-get: ${apt[*]}" >&2
    # apt fails at once if it is already running, so targets that run side by side take turns.
    flock --close "$0" "${as_root[@]}" apt-get update -qq >&2
    flock --close "$0" "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${apt[@]}" >&2
fi

if [[ " $* " == *" java "* ]] && ! has_java; then
    echo "Java 17 or later is needed, and the javac on PATH is older: see https://adoptium.net" >&2
    exit 1
fi

if [[ " $* " == *" server "* && $("$REDIS_SERVER" --version) =~ \ v=([0-6]\.[0-9.]+|7\.0\.([0-9]|1[01]))\  ]]; then
    echo "$REDIS_SERVER is version ${BASH_REMATCH[1]}, and expset needs 7.0.12 or later." >&2
    echo "Install a newer Redis or Valkey, and name it: make REDIS_SERVER=/path/to/server ..." >&2
    exit 1
fi
