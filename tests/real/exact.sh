#!/usr/bin/env bash
# usage: [CC=…] exact.sh [lua] [sqlite]
# Checks that 32 runs of a real program, merged by the daemon and by `arcsum merge`, give the bytes
# that libgcov accumulated from the same executions, and that GCC then uses the profile.
. "$(dirname "$0")/lib.sh"
start_daemon
[ $# -gt 0 ] || set -- lua sqlite

for program; do
  train "$program" "$work/$program" 32
  cd "$work/$program"
  arcsum -q register "$program/exact" build
  for run in runs/*; do arcsum push "$program/exact" "$run" >/dev/null; done 2>push.log
  [ ! -s push.log ] || fail "clean runs drew warnings: $(cat push.log)"
  arcsum -q pull "$program/exact" --into pulled >/dev/null
  arcsum -q merge runs/* --into merged
  arcsum -q merge runs/* --notes build --into validated >/dev/null
  for result in pulled merged validated; do
    diff -r -x .arcsum-pull.json expected $result || fail "$result differs from libgcov's"
  done

  flags=$(arcsum -q pull "$program/exact" --into build)
  [ "$flags" = -fprofile-use ] || fail "unexpected flags: $flags"
  compile src build "$flags -Werror=missing-profile -Werror=coverage-mismatch -fdump-ipa-profile"
  functions=$(arcsum functions "$program/exact" --json | grep -c '"symbol"')
  used=$(profiled_functions build | wc -l)
  [ "$used" = "$functions" ] || fail "the profile reached $used of $functions functions"
  echo "$program, GCC $($CC -dumpfullversion): $(ls expected | wc -l) files equal libgcov's; $used of $functions functions used the profile"
done
