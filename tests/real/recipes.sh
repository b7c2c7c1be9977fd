#!/usr/bin/env bash
# Runs every `sh` block of the guide, docs/build-systems.md and docs/coverage.md, in order, on the sample project. A block that compiles with
# pulled flags must end in an audit, which must agree with GCC's own dumps, and draw no warning.
# Needs cmake, ninja, meson, autoconf, automake, libtool, ccache, curl and git.
. "$(dirname "$0")/lib.sh"
start_daemon
export no_proxy=127.0.0.1

export CC CXX CCACHE_DIR=$work/ccache
cp -r "$real/programs/shop" "$work/shop"
cd "$work/shop"
git init -q -b main && git add . && git -c user.name=a -c user.email=a@example.org commit -qm first
awk -v to="$work/recipe" '/^```/ { on = /^```sh$/; n += on; next } on { print >sprintf("%s-%02d", to, n) }' "$real"/../../docs/{guide,build-systems,coverage}.md

for recipe in "$work"/recipe-*; do
  find "$work" -name '*i.profile' -delete
  # A merge request changes something.
  if grep -q -- '--diff main' "$recipe"; then git switch -qc change && sed -i 's/99L/98L/' lib/pricing.cpp; fi
  exec 3>&2
  trap 'cat "$work/output" >&3' ERR
  . "$recipe" >"$work/output" 2>&1 </dev/null
  trap - ERR
  if grep -q 'FLAGS=\$(' "$recipe"; then
    ! grep -i warning "$work/output" || fail "$(basename "$recipe") drew a warning"
    used=$(profiled_functions "$work" | wc -l)
    grep "^$used of [0-9]* functions" "$work/output" || fail "$(basename "$recipe"): no audit says $used functions"
  fi
  echo "ran: $(head -n 1 "$recipe")"
done
[ "$(ccache --print-stats | awk '/_cache_hit/ { hits += $2 } END { print hits }')" -gt 0 ] || fail "ccache was never hit"
