#!/bin/bash
# install_rspamd.sh DIR   a minimal Debian 13 chroot in DIR that holds Rspamd; as root
set -euo pipefail
[ $# = 1 ] || { sed -n '2s/^# //p' "$0" >&2; exit 2; }
root=$(realpath -m "$1")
apt_install=$(dirname "$0")/../tests/rig/apt_install.sh

"$apt_install" debian-archive-keyring debootstrap iproute2 postfix python3 redis-server
if [ ! -e "$root/.complete" ]; then
  # shellcheck disable=SC2016  # $(REPO_URI) is apt's syntax
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
  eval "$(apt-config shell proxy Acquire::http::Proxy)"
  [ -z "${proxy:-}" ] || export http_proxy=$proxy
  debootstrap --variant=minbase trixie "$root" "${mirror:?apt has no Debian mirror}" >/dev/null
  cp /etc/hosts /etc/resolv.conf "$root/etc/"
  cp "$apt_install" "$root/"
  chroot "$root" /apt_install.sh rspamd
  touch "$root/.complete"
fi
chroot "$root" rspamd --version
