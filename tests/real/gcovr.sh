#!/usr/bin/env bash
# usage: [WORK=DIR] gcovr.sh
# Runs the tests of Debian's ninja, which is C++, and holds arcsum's counts to gcov's, and its filters to gcovr's.
# Needs cmake, ninja, jq, and gcovr 8 or later.
. "$(dirname "$0")/lib.sh"
. "$real/gcov.sh"
cd "$work"
if [ ! -e ninja-build/build/ninja_test ]; then
  debian_sources ninja-build
  cmake -S ninja-build -B ninja-build/build -G Ninja -DCMAKE_CXX_FLAGS="-O0 --coverage" >/dev/null 2>&1
  cmake --build ninja-build/build --target ninja_test >/dev/null
  (cd ninja-build/build && ./ninja_test >/dev/null)
fi
cd ninja-build

mkdir -p flat && find build/CMakeFiles/{libninja,ninja_test}.dir -name '*.gc[nd][oa]' -exec cp -t flat {} +
gcov_counts gcov flat >expected
arcsum coverage flat --json | arcsum_counts "" | diff expected - >differences || fail "$(head differences)"
echo "all $(wc -l <expected) lines and functions are as gcov counts them"

ours() { arcsum coverage build --sources . --json "$@" | jq -r '.totals | [.lines, .branches, .functions] | map("\(.covered)/\(.total)") | join(" ")'; }
theirs() {
  gcovr --root . build --exclude build/ --json-summary - "$@" 2>/dev/null |
    jq -r '"\(.line_covered)/\(.line_total) \(.branch_covered)/\(.branch_total) \(.function_covered)/\(.function_total)"'
}
# compare WHAT 'OUR OPTIONS' 'THEIR OPTIONS' prints lines, branches and functions. Those of ninja's tests are left out.
compare() {
  local a b
  a=$(eval "ours --exclude '*_test.cc' $2") b=$(eval "theirs --exclude '.*_test\\.cc' $3")
  echo "| $1 | $a | $b |"
  [ "$a" = "$b" ]
}
compare "All" "" "" || fail "the totals differ"
compare "Some files" "--include 'src/build*'" "--filter src/build" || fail "a filter differs"
compare "A line pattern" "--exclude-lines 'assert\\('" "--exclude-lines-by-pattern '.*assert\\(.*'" || fail "a pattern differs"
! compare "Branches" "--branches source" "--exclude-throw-branches" || fail "--branches source leaves out no more than gcovr"
