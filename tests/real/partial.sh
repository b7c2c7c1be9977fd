#!/usr/bin/env bash
# usage: [CC=…] partial.sh
# Trains Lua, and races builds with and without --partial-training against plain -O2, on the work of
# the training and on work that it never did. Needs GCC 10 or later, and jq.
. "$(dirname "$0")/lib.sh"
start_daemon
$CC -O2 "$real/programs/race.c" -o "$work/race" -lm
train lua "$work/lua" 16
cd "$work/lua"
arcsum -q register lua/v1 build >/dev/null
arcsum -q push lua/v1 expected >/dev/null

compile src build ""
link build plain ""
for way in whole partial; do
  flags=$(arcsum -q pull lua/v1 --into build $([ $way = whole ] || echo --partial-training) 2>/dev/null)
  compile src build "$flags -Werror -fdump-ipa-profile"
  link build $way ""
  arcsum -q audit build --json | jq -c '{measured, inferred, never_ran, guessed}' | tee $way.json
done
cmp whole.json partial.json || fail "audit tells the two builds apart"

speeds() { "$work/race" 201 ./plain ./whole ./partial -- "$real/programs/$1.lua" SEED 4 | sed -E 's/(.*) (.*) (.*)/\1× (\2–\3)/'; }
mapfile -t trained < <(speeds workload)
mapfile -t untrained < <(speeds untrained)
[ ${#trained[@]}${#untrained[@]} = 33 ] || fail "Lua did not run"
code() { size "$1" | awk 'NR == 2 { print $1 }'; }
echo "| $($CC -dumpfullversion) | Trained work | Other work | Bytes of code, from $(code plain) |"
echo "|---|---|---|---|"
echo "| A profile | ${trained[1]} | ${untrained[1]} | $(code whole) |"
echo "| With \`--partial-training\` | ${trained[2]} | ${untrained[2]} | $(code partial) |"
