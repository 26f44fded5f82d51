#!/usr/bin/env bash
# Packs the built library, the audit, a configuration fragment, the Prometheus files and the manual
# as a Debian package in dist/.
set -euo pipefail
# shellcheck source=scripts/release/common.sh
source "$(dirname "$0")/common.sh"

architecture=$(dpkg --print-architecture)
name=expset_${version}_$architecture.deb
library=/usr/lib/redis/modules/libexpset.so
root=$stage/root
manual=$root/usr/share/doc/expset

mkdir -p "$root/DEBIAN" "$root/usr/share/expset" "$manual" "$stage/debian"
# The server refuses a library that is not executable.
install -D -m 755 "$EXPSET_MODULE" "$root$library"
install -D -m 755 "$audit" "$root/usr/bin/expset-audit"
install -D -m 644 -t "$root/usr/share/expset/prometheus" "${monitoring[@]}"
sed "s|^loadmodule .*|loadmodule $library|" expset.conf >"$root/usr/share/expset/expset.conf"
copy_manual "$manual"
install -m 644 LICENSE "$manual/copyright"
ln -s copyright "$manual/LICENSE"
ln -s ../../expset/expset.conf "$manual/expset.conf"
ln -s ../../expset/prometheus "$manual/prometheus"

# dpkg-shlibdeps insists on a source package's control file, but an empty one will do.
touch "$stage/debian/control"
depends=$(cd "$stage" && dpkg-shlibdeps -O "root$library" root/usr/bin/expset-audit)

cat >"$root/DEBIAN/control" <<END
Package: expset
Version: $version
Architecture: $architecture
Maintainer: The expset authors
Installed-Size: $(du -sk "$root/usr" | cut -f 1)
Depends: ${depends#shlibs:Depends=}
Enhances: redis-server (>= 5:7.0.12), valkey-server (>= 8)
Suggests: prometheus-redis-exporter
Section: database
Priority: optional
Description: Redis module that gives each member of a set its own lifetime
 For Redis 7.0.12 and later and Valkey 8 and later, with glibc $(needed_glibc) or later.
 To load it, add the lines of /usr/share/expset/expset.conf to the server's
 configuration. Take them out again before removing this package.
 .
 It also has expset-audit, which finds the sorted sets that a rule could clean,
 and a script and alert rules for Prometheus.
END
dpkg-deb --root-owner-group -Zxz --build "$root" "dist/$name" >&2
write_checksum "$name"
echo "dist/$name"
