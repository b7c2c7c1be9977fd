#!/usr/bin/env bash
# usage: [CC=… CXX=…] carry.sh
# Checks on Lua, and on a C++ project under CMake, that a profile carries over to another directory
# and to a later commit, and that racy counts are flagged and still compile. Needs cmake and jq.
. "$(dirname "$0")/lib.sh"
start_daemon
STRICT="-Werror -fdump-ipa-profile"

# agree_with_dump BUILD NOTES_DIR DUMP_DIR: `check` foretold exactly which functions got a profile.
agree_with_dump() {
  arcsum -q check "$1" --for "$2" --json >"$work/check.json" 2>/dev/null
  jq -r '.functions[] | select(.has_profile) | .symbol' "$work/check.json" | sort >"$work/foretold"
  profiled_functions "$3" | diff "$work/foretold" - || fail "check disagrees with the compiler"
  used=$(wc -l <"$work/foretold") functions=$(jq '.functions | length' "$work/check.json")
}

train lua "$work/trained" 32
cd "$work/trained"
arcsum -q register lua/trained build >/dev/null
for run in runs/*; do arcsum -q push lua/trained "$run" >/dev/null; done
[ "$(arcsum status lua/trained --json | jq .inconsistent_uploads)" = 0 ] || fail "a clean run was flagged"

# Another directory, compiled by absolute path.
moved=$work/moved
lua_sources "$moved"
compile "$moved/src" "$moved/build" "$INSTRUMENT"
cp expected/*.gcda "$moved/build"
compile "$moved/src" "$moved/build" "-fprofile-use -w -Wno-coverage-mismatch -fdump-ipa-profile"
alone=$(profiled_functions "$moved/build" | wc -l)
flags=$(arcsum -q pull lua/trained --for "$moved/build" --same-source --into "$moved/build")
[ "$flags" = -fprofile-use ] || fail "unexpected flags: $flags"
compile "$moved/src" "$moved/build" "$flags $STRICT"
agree_with_dump lua/trained "$moved/build" "$moved/build"
[ "$used" = "$functions" ] || fail "only $used of $functions functions got their profile"
echo "lua, moved: $used of $functions functions got their profile ($alone without retargeting)"

# A later commit: lines shift, one function gains a branch and another a division.
cd "$moved"
rm build/*
sed -i '1i\\n\n' src/lapi.c src/ltable.c src/lvm.c
sed -i '/^int luaZ_fill (ZIO \*z) {/a\  if (z->n == 12345) return luaZ_fill(z + 1);' src/lzio.c
sed -i '/^lua_Unsigned luaH_getn (Table \*t) {/a\  volatile unsigned int spare = 1000003u / (t->alimit + 1);' src/ltable.c
compile src build "$INSTRUMENT"
flags=$(arcsum -q pull lua/trained --for build --into build 2>/dev/null)
[[ $flags != *-fno-vpt* ]] || fail "value profiles were turned off: $flags"
compile src build "$flags $STRICT"
link build program ""
./program "$real/programs/workload.lua" 1
agree_with_dump lua/trained build build
inferred=$(jq -r '[.functions[] | select(.inferred) | .symbol] | join(" ")' "$work/check.json")
[ "$inferred" = luaZ_fill ] && [ "$used" = "$functions" ] || fail "$used of $functions have a profile; inferred: $inferred"
echo "lua, edited: all $functions functions got a profile; $inferred was inferred; flags: $flags"

# Threads race only when they really run at once, which a busy machine may take a few tries to do.
cd "$work/trained"
for try in $(seq 20); do
  arcsum -q run lua/trained --label try="$try" -- ./program "$real/programs/workload.lua" 1 20 4 2>"$work/racy.log"
  ! grep -q -- -fprofile-update=atomic "$work/racy.log" || break
done
grep -q -- -fprofile-update=atomic "$work/racy.log" || fail "four racy threads were not flagged"
flags=$(arcsum -q pull lua/trained --into build 2>/dev/null)
[[ $flags == *-fprofile-correction* ]] || fail "no correction for racy counts: $flags"
compile src build "$flags -Werror"
! compile src build -fprofile-use 2>/dev/null || fail "the correction was not needed"
flags=$(arcsum -q pull lua/trained --consistent --into build)
[ "$flags" = -fprofile-use ] || fail "unexpected flags: $flags"
compile src build "$flags -Werror"
echo "lua, racy: flagged, and the flags compile with and without it"

# C++ under CMake, with a shared library.
cmake_build() {
  cmake -S "$1/src" -B "$1/build" -DCMAKE_CXX_COMPILER="$CXX" -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS="$2" >/dev/null
  cmake --build "$1/build" -j "$(nproc)" >/dev/null
}
for place in first second; do
  mkdir "$work/$place"
  cp -r "$real/programs/shop" "$work/$place/src"
  cmake_build "$work/$place" "$INSTRUMENT"
done
arcsum -q register shop/trained "$work/first/build" >/dev/null
for seed in 1 2 3 4; do arcsum -q run shop/trained -- "$work/first/build/shop" $seed >/dev/null; done
flags=$(arcsum -q pull shop/trained --for "$work/second/build" --same-source --into "$work/second/build")
cmake_build "$work/second" "$flags $STRICT"
agree_with_dump shop/trained "$work/second/build" "$work/second/build"
[ "$used" = "$functions" ] || fail "only $used of $functions functions got their profile"
echo "C++ under CMake, moved: $used of $functions functions got their profile; flags: $flags"
