#!/usr/bin/env bash
# Usage: find-server.sh redis-8.8 | valkey-9.1 | ...
# Prints the path of that server, after installing it if need be: Redis 7.0 from Debian, and the
# others from conda-forge, into the user's cache folder. A path is printed as it is.
set -euo pipefail

name=$1
[[ $name != */* ]] || { echo "$name"; exit; }
flavour=${name%-*} version=${name#*-}

if [[ $name == redis-7.0 ]]; then
    REDIS_SERVER=redis-server "$(dirname "$0")/deps.sh" server
    server=$(command -v redis-server)
else
    prefix=${XDG_CACHE_HOME:-$HOME/.cache}/expset/servers/$name
    server=$prefix/bin/$flavour-server
    if [[ ! -x $server ]]; then
        command -v micromamba >/dev/null || {
            echo "$name comes from conda-forge, which needs micromamba: see https://mamba.readthedocs.io" >&2
            exit 1
        }
        echo "Installing $name from conda-forge into $prefix" >&2
        micromamba create -q -y -p "$prefix" -c conda-forge "$flavour-server=$version" >&2
    fi
fi

if [[ $("$server" --version) != *" v=$version."* ]]; then
    echo "$server is not $name: $("$server" --version)" >&2
    exit 1
fi
echo "$server"
