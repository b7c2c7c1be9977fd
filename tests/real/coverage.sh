#!/usr/bin/env bash
# usage: [CC=… CXX=… GCOV=…] [WORK=DIR] [TIMED=1] coverage.sh [PROGRAM…]
# Compares every line, branch, condition and function with gcov's, at -O0 and -O2, and with TIMED times a
# tracefile against gcov, fastcov, grcov and lcov, which must be installed. A PROGRAM is lua, sqlite
# or ada, which is C++ with templates and exceptions. Needs jq and genhtml.
. "$(dirname "$0")/lib.sh"
. "$real/gcov.sh"
: "${GCOV:=${CC%gcc*}gcov${CC##*gcc}}"
roughly=$([[ $($GCOV --help) == *--json-format* ]] || echo yes)

# times_in_turns COMMAND…: a table cell for each, with its median time and how many times the first's that is.
times_in_turns() {
  local command start first
  for command; do command -v "${command%% *}" >/dev/null || fail "TIMED needs ${command%% *}"; done
  for _ in $(seq 15); do
    first=
    for command; do
      start=${EPOCHREALTIME/./}
      eval "$command" >/dev/null 2>&1 || fail "$command"
      local micros=$((${EPOCHREALTIME/./} - start))
      echo "${command%% *} $((micros / 1000)) $((100 * micros / ${first:=$micros}))"
    done
  done >times
  for command; do
    awk -v time="$(median "${command%% *}" 2)" -v percent="$(median "${command%% *}" 3)" \
      'BEGIN { printf " %d ms, %.1f× |", time, percent / 100 }'
  done
  echo
}
median() { awk -v tool="$1" -v column="$2" '$1 == tool { print $column }' times | sort -n | sed -n 8p; }

for program in ${@:-lua sqlite ada}; do
  for level in -O0 -O2; do
    mkdir -p "$work/$program$level" && cd "$work/$program$level"
    if [ ! -e program ]; then
      ${program}_sources . $([ $program != ada ] || echo 3.2.4)
      compile src build "$level --coverage $($CC --help=common 2>/dev/null | grep -oE -- '^  -fcondition-coverage ' || true)"
      link build program --coverage
      for seed in 1 2 3; do ./program $([ $program != lua ] || echo "$real/programs/workload.lua") $seed >/dev/null; done
    fi
    gcov_counts "$GCOV" build >expected
    arcsum coverage build --json | arcsum_counts "$roughly" >counted
    [ "$(wc -l <expected)" -gt 1000 ] && diff expected counted >differences || fail "$program $level: $(head differences)"
    arcsum -q coverage build --sources src --format lcov --output own.info >/dev/null
    lines=$(genhtml --no-source --branch-coverage own.info -o html | sed -n 's/.*lines.*(\(.*\) lines)/\1/p')
    [ "$lines" = "$(arcsum coverage build --sources src --json | jq -r '.totals.lines | "\(.covered) of \(.total)"')" ] || fail "genhtml counts $lines"
    echo "$program $level: all $(wc -l <expected) lines and functions are as gcov counts them"
    [ -n "${TIMED:-}" ] || continue
    printf '| %s |' "$program $level"
    times_in_turns 'arcsum coverage build --format lcov' "$GCOV -b --json-format --stdout build/*.gcno" \
      "fastcov -g $GCOV -d build -b -l -o other.info" "grcov build --branch -t lcov -o other.info" \
      "lcov --gcov-tool $GCOV --rc lcov_branch_coverage=1 -c -d build -o other.info"
  done
done
