#!/usr/bin/env bash
# usage: [CC=… CXX=…] [WORK=DIR] releases.sh [PAIR…]
# Trains one release of a real program, carries the profile to a later one, and races the result
# against a fresh profile's: by `pull --for`, and in one pass by `arcsum cc`. A PAIR is sqlite, lua, lua-far, zlib or ada. All take about ten minutes;
# with WORK, what does not depend on arcsum is kept for the next time. Needs jq.
. "$(dirname "$0")/lib.sh"
start_daemon
$CC -O2 "$real/programs/race.c" -o "$work/race" -lm

# release PROGRAM CRATE_VERSION: lays it out, builds it instrumented, and trains it with 16 runs.
release() (
  [ ! -e "$work/$1-$2/trained" ] || exit 0
  "$1_sources" "$work/$1-$2" "$2"
  cd "$work/$1-$2"
  compile src build "$INSTRUMENT"
  link build instrumented -fprofile-generate
  export GCOV_PREFIX_STRIP=$(($(pwd -P | tr -cd / | wc -c) + 1))
  for seed in $(seq 16); do GCOV_PREFIX=$PWD/runs ./instrumented ${arguments/SEED/$seed} >/dev/null; done
  touch trained
)

# optimised NAME FLAGS: compiles with the profile in NAME.profile, under the paths of the instrumented build.
optimised() (
  rm -rf "$1.tree" && mkdir -p "$1.tree" "$1.profile" && cp -r "$1.profile" "$1.tree/build" && cp -r src "$1.tree"
  cd "$1.tree"
  compile src build "-Werror=coverage-mismatch -Werror=missing-profile $2 ${2:+-fdump-ipa-profile}"
  link build "../$1" ""
)

# Builds from nothing but the sources and the old release's bundle.
in_one_pass() (
  rm -rf one-pass.tree && mkdir one-pass.tree && cp -r src one-pass.tree && cd one-pass.tree
  arcsum -q bundle "$program/$old" --output old.bundle >/dev/null
  export ARCSUM_PROFILE=$PWD/old.bundle
  CC="arcsum cc $CC" CXX="arcsum cc $CXX"
  compile src build -fdump-ipa-profile
  link build ../one-pass ""
)

# The overlap of the profile NAME with the fresh one.
overlap() {
  rm -rf compared && cp -r "$1.profile" compared && cp build/*.gcno compared
  arcsum -q diff "$program/$new" compared --json | jq '.overlap * 1000 | round / 10'
}

# pair PROGRAM OLD NEW TITLE ROUNDS ARGUMENTS
pair() {
  program=$1 old=$2 new=$3 arguments=$6
  for version in "$old" "$new"; do release "$program" "$version" & jobs+=($!); done
  await
  for version in "$old" "$new"; do
    arcsum -q register "$program/$version" "$work/$program-$version/build" >/dev/null
    arcsum -q push "$program/$version" "$work/$program-$version/runs" >/dev/null
  done
  cd "$work/$program-$new"
  [ -e plain ] || { optimised plain "" & jobs+=($!); }
  [ -e fresh ] || { optimised fresh "$(arcsum -q pull "$program/$new" --into fresh.profile 2>/dev/null)" & jobs+=($!); }
  await
  for way in inferred exact; do
    rm -rf $way.profile
    flags=$(arcsum -q pull "$program/$old" --for build --into $way.profile $([ $way = inferred ] || echo --no-infer) 2>/dev/null)
    optimised $way "$flags" & jobs+=($!)
  done
  in_one_pass & jobs+=($!)
  await
  arcsum -q check "$program/$old" --for build --json >check.json 2>/dev/null
  agree_with_audit check.json inferred.tree || fail "$4: check and audit disagree"
  agree_with_audit check.json one-pass.tree || fail "$4: check and cc disagree"
  cmp -s inferred one-pass && same=", the same bytes" || same=
  mapfile -t speed < <("$work/race" "$5" ./plain ./fresh ./exact ./inferred ./one-pass -- $arguments | sed -E 's/(.*) (.*) (.*)/\1× (\2–\3)/')
  [ ${#speed[@]} = 5 ] || fail "$4 did not run"
  echo "| $4 | ${speed[1]} | $(overlap exact)%, ${speed[2]} | $(overlap inferred)%, ${speed[3]} | ${speed[4]}$same |"
}

jobs=()
await() {
  for job in "${jobs[@]}"; do wait "$job"; done
  jobs=()
}

echo "| $($CC -dumpfullversion) | Fresh | \`--no-infer\` | Inferred | \`cc\` |"
echo "|---|---|---|---|---|"
lua="$real/programs/workload.lua SEED"
for name in ${@:-sqlite lua lua-far zlib ada}; do
  case $name in
    sqlite) pair sqlite 0.30.1 0.35.0 "SQLite 3.46 → 3.50" 601 SEED ;;
    lua) pair lua 546.0.2 548.1.2 "Lua 5.4.6 → 5.4.8" 301 "$lua 4" ;;
    lua-far) pair lua 544.0.1 548.1.2 "Lua 5.4.4 → 5.4.8" 301 "$lua 4" ;;
    zlib) pair zlib 1.1.3 1.1.22 "zlib 1.2.11 → 1.3.1" 101 SEED ;;
    ada) pair ada 2.2.1 3.2.4 "Ada 2.7.5 → 3.2.4 (C++)" 201 SEED ;;
    *) fail "there is no pair $name" ;;
  esac
done
