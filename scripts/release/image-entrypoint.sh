#!/bin/sh
# The container's entrypoint. It adds the module to a server's command line, whatever other options
# the user gives, and hands over to the base image's own entrypoint.
set -eu

# A second load would stop the server, and CONFIG REWRITE puts the line in the config file.
loads_it() {
    case $* in *libexpset*) return ;; esac
    [ -f "${2:-}" ] && grep -qi '^[[:space:]]*loadmodule.*libexpset' "$2"
}

case ${1:--} in
-* | *.conf)
    # A Valkey image has a redis-server too.
    if command -v valkey-server >/dev/null; then set -- valkey-server "$@"; else set -- redis-server "$@"; fi
    ;;
esac

case ${1##*/} in
redis-server | valkey-server)
    loads_it "$@" || set -- "$@" --loadmodule /usr/local/lib/expset/libexpset.so
    ;;
esac

if command -v docker-entrypoint.sh >/dev/null; then set -- docker-entrypoint.sh "$@"; fi
exec "$@"
