#!/usr/bin/env bash
# Builds the Dockerfile with buildah and runs the result. It needs root and Debian, but no container
# engine or image registry: it makes stand-ins for the Redis and Rust images.
set -euo pipefail
cd "$(dirname "$0")/../.."
((EUID == 0)) || { echo "This needs root, to build in a chroot." >&2; exit 1; }
scripts/deps.sh compiler server buildah

work=$(mktemp -d)
# The server runs as its own user, and must reach its files.
chmod 755 "$work"
trap '[[ ! -f $work/data/pid ]] || kill "$(<"$work/data/pid")"; wait; rm -rf --one-file-system "$work"' EXIT
printf '[storage]\ndriver = "vfs"\ngraphroot = "%s"\nrunroot = "%s"\n' "$work/images" "$work/run" >"$work/storage.conf"
export CONTAINERS_STORAGE_CONF=$work/storage.conf BUILDAH_ISOLATION=chroot

fail() { echo "test-image: $*" >&2; exit 1; }

# Usage: copy_packages ROOT PACKAGE...
# Makes a small Debian of these installed packages, the essential ones, and all that they need.
copy_packages() {
    local root=$1 essential packages package
    mapfile -t essential < <(dpkg-query -Wf '${Essential} ${Package}\n' | sed -n 's/^yes //p')
    mapfile -t packages < <(apt-cache depends --recurse --important --installed "${essential[@]}" "${@:2}" |
        grep -xFf <(dpkg-query -Wf '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p') | sort -u)
    mkdir -p "$root"/usr/{bin,sbin,lib,lib64,local/bin} "$root"/var/lib/dpkg/{info,updates} "$root/etc/ssl/certs"
    ln -s usr/{bin,sbin,lib,lib64} "$root"
    dpkg -L "${packages[@]}" | sed -n '\,^/usr/share/\(doc\|man\|locale\|info\)/,d; s,^/,,p' |
        tar -C / -c --no-recursion --ignore-failed-read -T - | tar -C "$root" -x
    dpkg -s "${packages[@]}" >"$root/var/lib/dpkg/status"
    for package in "${packages[@]}"; do
        find /var/lib/dpkg/info \( -name "$package.*" -o -name "$package:*" -o -name format \) \
            -exec cp -t "$root/var/lib/dpkg/info" {} +
    done
    cp /usr/share/base-passwd/passwd.master "$root/etc/passwd"
    cp /usr/share/base-passwd/group.master "$root/etc/group"
    # The build gets its packages from where this machine does.
    cp -R /etc/apt/sources.list* /etc/apt/trusted.gpg.d "$root/etc/apt"
    cp -R /usr/local/share/ca-certificates --parents "$root"
    cp /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs"
}

# Debian's Redis, behind an entrypoint that drops root, as the published images have.
make_base() {
    local container root
    container=$(buildah from scratch) root=$(buildah mount "$container")
    copy_packages "$root" apt mawk ca-certificates redis-server
    ln -s mawk "$root/usr/bin/awk"
    printf '#!/bin/sh\nexec setpriv --reuid nobody --regid nogroup --clear-groups "$@"\n' \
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
ENGINE=buildah BASE=localhost/base RUST=localhost/rust TAG=localhost/expset scripts/release/image.sh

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
