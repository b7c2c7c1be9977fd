#!/usr/bin/env bash
# Runs every `sh` block of the guide, docs/build-systems.md and docs/coverage.md, in order, on the sample project. A block that compiles with
# a profile must draw no warning, and end in an audit that agrees with GCC's own dumps. CC and CXX stand for gcc and g++.
# Needs cmake, ninja, meson, autoconf, automake, libtool, ccache, curl and git.
. "$(dirname "$0")/lib.sh"
start_daemon
export no_proxy=127.0.0.1

# These add a dump to each optimising compilation, behind the back of `arcsum cc` and its audit.
mkdir "$work/bin" "$work/dumps"
shim() {
  printf '#!/bin/sh\ncase "$*" in *-fdump-* | *" -E "*) ;; *-fprofile-use*) set -- "$@" -fdump-ipa-profile="%s/$$i.profile";; esac\nexec %s "$@"\n' \
    "$work/dumps" "$(command -v "$2")" >"$work/bin/$1"
  chmod +x "$work/bin/$1"
}
shim gcc "$CC" && shim g++ "$CXX"
export PATH=$work/bin:$PATH CC=gcc CXX=g++ CCACHE_DIR=$work/ccache
cp -r "$real/programs/shop" "$work/shop"
cd "$work/shop"
git init -q -b main && git add . && git -c user.name=a -c user.email=a@example.org commit -qm first
awk -v to="$work/recipe" '/^```/ { on = /^```sh$/; n += on; next } on { print >sprintf("%s-%02d", to, n) }' "$real"/../../docs/{guide,build-systems,coverage}.md

for recipe in "$work"/recipe-*; do
  find "$work" -name '*i.profile' -delete
  if grep -q -- '--layout flat' "$recipe" && [ "$(g++ -dumpversion | cut -d. -f1)" -lt 10 ]; then
    echo "left out, since this GCC has no flat layout: $(head -n 1 "$recipe")"
    continue
  fi
  # A merge request changes something.
  if grep -q -- '--diff main' "$recipe"; then git switch -qc change && sed -i 's/99L/98L/' lib/pricing.cpp; fi
  exec 3>&2
  trap 'cat "$work/output" >&3' ERR
  . "$recipe" >"$work/output" 2>&1 </dev/null
  trap - ERR
  if grep -q 'arcsum audit' "$recipe"; then
    ! grep -i warning "$work/output" || fail "$(basename "$recipe") drew a warning"
    used=$(profiled_functions "$work" | wc -l)
    all=$(find "$work" -name '*i.profile' -exec cat {} + | grep -c '^[0-9]* instrumentation edges')
    grep "^$used of $all functions" "$work/output" || fail "$(basename "$recipe"): no audit says $used of $all functions: $(cat "$work/output")"
  fi
  echo "ran: $(head -n 1 "$recipe")"
done
[ "$(ccache --print-stats | awk '/_cache_hit/ { hits += $2 } END { print hits }')" -gt 0 ] || fail "ccache was never hit"
