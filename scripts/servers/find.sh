#!/usr/bin/env bash
# Usage: find.sh redis-8.8 | valkey-9.1 | ...
# Prints the path of that server, after installing it if need be. Redis 7.0 is Debian's package.
# Valkey 8.0 comes from Debian's backports and the others from conda-forge, into the user's cache
# folder. A path is printed as it is.
set -euo pipefail

name=$1
[[ $name != */* ]] || { echo "$name"; exit; }
flavour=${name%-*} version=${name#*-}
scripts=$(dirname "$0")
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/expset/servers/$name

from_backports() {
    echo "Unpacking $name from Debian's backports into $prefix" >&2
    "$scripts/unpack-backport.sh" valkey-tools "$prefix" >&2
    # It is one program, which acts by the name that it is called.
    ln -s valkey-check-rdb "$server"
}

from_conda_forge() {
    command -v micromamba >/dev/null || {
        echo "$name comes from conda-forge, which needs micromamba: see https://mamba.readthedocs.io" >&2
        exit 1
    }
    echo "Installing $name from conda-forge into $prefix" >&2
    micromamba create -q -y -p "$prefix" -c conda-forge "$flavour-server=$version" >&2
}

case $name in
redis-7.0)
    REDIS_SERVER=redis-server "$scripts/../deps.sh" server
    server=$(command -v redis-server)
    ;;
valkey-8.0)
    # It links the same libraries as Debian's Redis.
    REDIS_SERVER=redis-server "$scripts/../deps.sh" server
    server=$prefix/usr/bin/valkey-server
    [[ -x $server ]] || from_backports
    ;;
*)
    server=$prefix/bin/$flavour-server
    [[ -x $server ]] || from_conda_forge
    ;;
esac

if [[ $("$server" --version) != *" v=$version."* ]]; then
    echo "$server is not $name: $("$server" --version)" >&2
    exit 1
fi
echo "$server"
