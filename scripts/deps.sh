#!/usr/bin/env bash
# Usage: deps.sh NEED...
# Installs what is missing on Debian and Ubuntu. Elsewhere, names the packages and fails.
set -euo pipefail

has() { command -v "$1" >/dev/null; }
exists() { for pattern; do compgen -G "$pattern" >/dev/null && return; done; return 1; }

apt=() dnf=() pacman=() brew=()
want() { apt+=("$1") dnf+=("$2") pacman+=("$3") brew+=("$4"); }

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
        exists '/usr/lib*/faketime/libfaketime.so.1' '/usr/lib/*/faketime/libfaketime.so.1' ||
            want libfaketime libfaketime libfaketime libfaketime
        ;;
    python) python3 -c 'import ensurepip' 2>/dev/null || want python3-venv python3 python python ;;
    node) has npm || want npm nodejs-npm npm node ;;
    chromium) has "${CHROMIUM:-chromium}" || want chromium chromium chromium chromium ;;
    dpkg) has dpkg-shlibdeps || want dpkg-dev dpkg-dev dpkg dpkg ;;
    shellcheck) has shellcheck || want shellcheck ShellCheck shellcheck shellcheck ;;
    valgrind) has valgrind || want valgrind valgrind valgrind valgrind ;;
    *) echo "deps.sh: unknown need '$need'" >&2; exit 2 ;;
    esac
done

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

if [[ " $* " == *" server "* && $("$REDIS_SERVER" --version) =~ \ v=([0-6]\.[0-9.]+|7\.0\.[0-2])\  ]]; then
    echo "$REDIS_SERVER is version ${BASH_REMATCH[1]}, and expset needs 7.0.3 or later." >&2
    echo "Install a newer Redis or Valkey, and name it: make REDIS_SERVER=/path/to/server ..." >&2
    exit 1
fi
