#!/usr/bin/env bash
# Runs every `sh` block of docs/guide.md, in order, on the sample project. After each block that
# compiles with pulled flags, GCC's own dump must show that the profile was used.
. "$(dirname "$0")/lib.sh"
start_daemon
export no_proxy=127.0.0.1

mkdir "$work/bin"
printf '#!/bin/sh\nexec %s -fdump-ipa-profile "$@"\n' "$(command -v "$CXX")" >"$work/bin/c++"
chmod +x "$work/bin/c++"
export CXX=$work/bin/c++
cp -r "$real/programs/shop" "$work/shop"
cd "$work/shop"
awk -v to="$work/recipe" '/^```/ { on = /^```sh$/; n += on; next } on { print >sprintf("%s-%02d", to, n) }' "$real/../../docs/guide.md"

for recipe in "$work"/recipe-*; do
  find "$work" -name '*i.profile' -delete
  . "$recipe" >"$work/output" 2>&1 </dev/null
  if grep -q 'FLAGS=\$(' "$recipe"; then
    ! grep -i warning "$work/output" || fail "$(basename "$recipe") drew a warning"
    [ -n "$(profiled_functions "$work")" ] || fail "$(basename "$recipe") did not use the profile"
  fi
  echo "ran: $(head -n 1 "$recipe")"
done
