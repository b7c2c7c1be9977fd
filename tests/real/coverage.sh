#!/usr/bin/env bash
# usage: [CC=… CXX=… GCOV=…] [WORK=DIR] [TIMED=1] coverage.sh [PROGRAM…]
# Compares every line, branch, condition and function with gcov's, at -O0 and -O2, and with TIMED times a
# tracefile against gcov and, if they are installed, fastcov, grcov and lcov. A PROGRAM is lua, sqlite
# or ada, which is C++ with templates and exceptions. Needs jq and genhtml.
. "$(dirname "$0")/lib.sh"
. "$real/gcov.sh"
: "${GCOV:=${CC%gcc*}gcov${CC##*gcc}}"
roughly=$([[ $($GCOV --help) == *--json-format* ]] || echo yes)

# The median of five times, in milliseconds.
time_of() {
  command -v "${1%% *}" >/dev/null || return 0
  for _ in 1 2 3 4 5; do
    local start=$EPOCHREALTIME
    eval "$1" >/dev/null 2>&1 || fail "$1"
    echo $(((${EPOCHREALTIME/./} - ${start/./}) / 1000))
    [ $((${EPOCHREALTIME%.*} - ${start%.*})) -lt 5 ] || break
  done | sort -n | awk '{ times[NR] = $1 } END { print times[int((NR + 1) / 2)] }'
}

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
    [ -z "${TIMED:-}" ] || echo "| $program $level | $(time_of 'arcsum coverage build --format lcov') | $(time_of "$GCOV -b --json-format --stdout build/*.gcno") |" \
      "$(time_of "fastcov -g $GCOV -d build -b -l -o other.info") | $(time_of "grcov build --branch -t lcov -o other.info") |" \
      "$(time_of "lcov --gcov-tool $GCOV --rc lcov_branch_coverage=1 -c -d build -o other.info") |"
  done
done
