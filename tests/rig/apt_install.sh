#!/bin/bash
# apt_install.sh PACKAGE...   install those that are missing, without starting any system service
set -euo pipefail

missing=()
for package in "$@"; do
  [ "$(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
done
[ ${#missing[@]} -gt 0 ] || exit 0

if [ "$(id -u)" != 0 ]; then
  echo "Installing with sudo: ${missing[*]}" >&2
  exec sudo "$0" "${missing[@]}"
fi

policy=/usr/sbin/policy-rc.d
if [ ! -e "$policy" ]; then
  trap 'rm -f "$policy"' EXIT
  printf '#!/bin/sh\nexit 101\n' >"$policy"
  chmod +x "$policy"
fi
if [[ " ${missing[*]} " == *" postfix "* ]]; then
  echo 'postfix postfix/main_mailer_type select No configuration' | debconf-set-selections
fi
export DEBIAN_FRONTEND=noninteractive
apt-get -qq update || echo "apt-get update failed; using the lists at hand" >&2
# --no-remove: Postfix would replace the machine's own mail server.
apt-get -qq -y -o DPkg::Lock::Timeout=300 --no-install-recommends --no-remove install "${missing[@]}"
