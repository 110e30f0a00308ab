#!/usr/bin/env bash
# Usage: install.sh LIBRARY PREFIX [DESTDIR]. Installs the library, and prints how to load it.
set -euo pipefail
library=$1 prefix=${2/#\~/$HOME} destdir=${3:-}

if [ ! -e "$library" ]; then
  echo "The library is not built: run make first, as a user who has Cargo." >&2
  exit 1
fi

[[ $prefix = /* ]] || prefix=$PWD/$prefix
folder=${prefix%/}/lib/redis-rl

install -d "$destdir$folder"
# The server refuses a module that is not executable.
install -m 755 "$library" "$destdir$folder"
install -m 644 LICENSE "$destdir$folder"
printf 'Add this line to redis.conf or valkey.conf:\n\nloadmodule "%s"\n' "$folder/${library##*/}"
