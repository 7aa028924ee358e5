#!/bin/sh
# Installs the Debian or Ubuntu packages that are missing, with sudo unless run as root.
set -eu

# Each entry is a command, a colon, and the package that provides it.
missing=
for entry in g++:g++ ccache:ccache perl:perl git:git python3:python3 cpio:cpio \
    depmod:kmod readelf:binutils gpgv:gpgv ip:iproute2 unshare:util-linux \
    tclsh:tcl openFPGALoader:openfpgaloader qemu-system-x86_64:qemu-system-x86; do
  PATH=$PATH:/usr/sbin:/sbin command -v "${entry%%:*}" >/dev/null || missing="$missing ${entry#*:}"
done
python3 -c 'import ensurepip' 2>/dev/null || missing="$missing python3-venv"
# cocotb embeds Python in the simulator, so it needs the shared library.
python3 -c 'import os, sys, sysconfig; v = sysconfig.get_config_var
sys.exit(not os.path.exists(os.path.join(v("LIBDIR"), v("LDLIBRARY"))))' 2>/dev/null ||
  missing="$missing python3-dev"
[ -e /usr/include/zlib.h ] || missing="$missing zlib1g-dev"
[ -e /usr/include/nlohmann/json.hpp ] || missing="$missing nlohmann-json3-dev"
[ -e /usr/include/lz4.h ] || missing="$missing liblz4-dev"
[ -e /usr/include/openssl/ssl.h ] || missing="$missing libssl-dev"
[ -e /usr/share/keyrings/debian-archive-keyring.gpg ] || missing="$missing debian-archive-keyring"
[ -n "$missing" ] || exit 0

if ! command -v apt-get >/dev/null; then
  echo "Install your distribution's equivalents of these Debian packages:$missing" >&2
  exit 1
fi
sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
echo "Installing:$missing"
$sudo apt-get update -qq
# shellcheck disable=SC2086
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $missing
