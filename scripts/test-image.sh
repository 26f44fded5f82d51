#!/usr/bin/env bash
# Builds the Dockerfile with buildah and runs the result. It needs root and Debian, but no container
# engine or image registry: it makes stand-ins for the Redis and Rust images.
set -euo pipefail
cd "$(dirname "$0")/.."
((EUID == 0)) || { echo "This needs root, for debootstrap and chroot." >&2; exit 1; }
scripts/deps.sh compiler server buildah debootstrap

work=$(mktemp -d)
# The server runs as its own user, and must reach its files.
chmod 755 "$work"
trap '[[ ! -f $work/data/pid ]] || kill "$(<"$work/data/pid")"; wait; rm -rf --one-file-system "$work"' EXIT
printf '[storage]\ndriver = "vfs"\ngraphroot = "%s"\nrunroot = "%s"\n' "$work/images" "$work/run" >"$work/storage.conf"
export CONTAINERS_STORAGE_CONF=$work/storage.conf BUILDAH_ISOLATION=chroot

fail() { echo "test-image: $*" >&2; exit 1; }

# Debian's Redis, behind an entrypoint that drops root, as the published images have.
make_base() {
    local container root mirror
    container=$(buildah from scratch) root=$(buildah mount "$container")
    # shellcheck disable=SC2016 # apt expands this.
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Release: bookworm' 'Component: main' | sed -n 1p)
    debootstrap --variant=minbase --include=redis-server,ca-certificates bookworm "$root" "$mirror"
    # The build reaches apt's and cargo's packages the way this machine does.
    cp -R /etc/apt/apt.conf.d "$root/etc/apt"
    cp -R /usr/local/share/ca-certificates "$root/usr/local/share"
    cp /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs"
    printf '#!/bin/sh\nexec setpriv --reuid redis --regid redis --clear-groups "$@"\n' \
        >"$root/usr/local/bin/docker-entrypoint.sh"
    chmod 755 "$root" "$root/usr/local/bin/docker-entrypoint.sh"
    buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin --workingdir /data \
        --entrypoint '["docker-entrypoint.sh"]' --cmd redis-server "$container"
    buildah commit --quiet --rm "$container" localhost/base
}

# This machine's toolchain, in the folders where the Rust image has its own.
make_rust() {
    local container home
    container=$(buildah from scratch) home=$(buildah mount "$container")/usr/local
    mkdir -p "$home/rustup" "$home/cargo/bin"
    cp -R "$(rustc --print sysroot)"/{bin,lib} "$home/rustup"
    ln -s ../../rustup/bin/{cargo,rustc} "$home/cargo/bin"
    buildah commit --quiet --rm "$container" localhost/rust
}

redis() { redis-cli -e -s "$work/data/socket" "$@"; }
in_image() { buildah run --volume "$work/data:/data" "$container" -- expset-entrypoint "$@"; }

# Usage: check_server ARGUMENT..., as after the image's name in `docker run`
check_server() {
    local deadline=$((SECONDS + 60))
    in_image "$@" --port 0 --unixsocket /data/socket --pidfile /data/pid --save '' >"$work/log" 2>&1 &
    until redis PING &>/dev/null; do
        ((SECONDS < deadline)) || fail "no server with: $*"$'\n'"$(<"$work/log")"
        sleep 0.1
    done
    [[ $(stat -c %u "$work/data/pid") != 0 ]] || fail "the base's entrypoint was passed over"
    [[ $(redis EXPSET.ADD online alice 0.1) == 1 ]] || fail "no module with: $*"
    until [[ $(redis EXISTS online) == 0 ]]; do
        ((SECONDS < deadline)) || fail "no eviction with: $*"
        sleep 0.1
    done
    [[ $* != *.conf* ]] || redis CONFIG REWRITE >/dev/null
    redis SHUTDOWN NOSAVE
    wait $!
    echo "ok: expset $*"
}

make_base
make_rust
ENGINE=buildah BASE=localhost/base RUST=localhost/rust TAG=localhost/expset scripts/image.sh

[[ $(buildah inspect --type image --format '{{.OCIv1.Config.Entrypoint}}' localhost/expset) == '[expset-entrypoint]' ]] ||
    fail "the image has another entrypoint"
container=$(buildah from --pull-never localhost/expset)
install -d -m 777 "$work/data"
install -m 666 /dev/null "$work/data/redis.conf"
check_server
check_server redis-server --expset.rules "room:* PUBLISH"
check_server --loadmodule /usr/local/lib/expset/libexpset.so
check_server /data/redis.conf
grep -q ^loadmodule "$work/data/redis.conf" || fail "CONFIG REWRITE wrote no loadmodule line"
check_server /data/redis.conf
[[ $(in_image echo other) == other ]] || fail "another command got the module's option"
[[ -z $(in_image sh -c 'command -v cargo gcc || true') ]] || fail "build tools are left in the image"
echo "The image works."
