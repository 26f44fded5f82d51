#!/usr/bin/env bash
# Usage: unpack-backport.sh PACKAGE FOLDER
# Unpacks a package of Debian 12's backports, from the mirror that apt already uses. The system's
# packages and sources stay as they are.
set -euo pipefail

package=$1 folder=$2
# shellcheck disable=SC2016 # apt expands this.
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' \
    'Release: bookworm' 'Component: main' | sed -n 1p)
if [[ -z $mirror ]]; then
    echo "$package comes from bookworm-backports, which needs Debian 12's apt sources." >&2
    exit 1
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$folder" "$scratch/lists/partial" "$scratch/no-sources"
# apt downloads as a user of its own, which must be able to write here.
chmod 755 "$scratch"
((EUID != 0)) || chown _apt "$scratch"
echo "deb $mirror bookworm-backports main" >"$scratch/sources.list"
private=(-qq -o "Dir::Etc::SourceList=$scratch/sources.list" -o "Dir::Cache=$scratch"
    -o "Dir::Etc::SourceParts=$scratch/no-sources" -o "Dir::State::Lists=$scratch/lists")
apt-get "${private[@]}" update
(cd "$scratch" && apt-get "${private[@]}" download "$package")
dpkg-deb --extract "$scratch/$package"_*.deb "$folder"
