#!/bin/bash
# debian_root.sh DIR   a minimal Debian 12 with systemd and Postfix in DIR, unless it is there; as root
set -euo pipefail
[ $# = 1 ] || { sed -n '2s/^# //p' "$0" >&2; exit 2; }
root=$(realpath -m "$1")
[ ! -e "$root" ] || exit 0

# shellcheck disable=SC2016  # $(REPO_URI) is apt's syntax
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
eval "$(apt-config shell proxy Acquire::http::Proxy)"
[ -z "${proxy:-}" ] || export http_proxy=$proxy
mkdir -p "$(dirname "$root")"
draft=$(mktemp -d "$root.XXXXXX")
trap 'rm -rf --one-file-system "$draft"' EXIT
chmod 755 "$draft"
# shellcheck disable=SC2016  # $1 is the hook's
mmdebstrap --quiet --mode=unshare --variant=apt --dpkgopt=force-unsafe-io \
  --include=ca-certificates,libstdc++6,postfix,systemd \
  --essential-hook='printf "postfix postfix/%s\n" "main_mailer_type select Local only" \
    "mailname string example.test" | chroot "$1" debconf-set-selections' \
  bookworm "$draft" ${mirror:+"$mirror"}
mv -T "$draft" "$root"
