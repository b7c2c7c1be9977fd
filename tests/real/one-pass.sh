#!/usr/bin/env bash
# usage: [CC=…] one-pass.sh
# Trains Lua, and compiles it again with GCC's own profile and through `arcsum cc` with a bundle of
# that. The code must be the same, which it is only if every count and every value site arrives.
. "$(dirname "$0")/lib.sh"
lua_sources "$work"
cd "$work"
compile src build "$INSTRUMENT"
link build program -fprofile-generate
./program "$real/programs/workload.lua" 1 >/dev/null
arcsum -q bundle build/ --output bundle >/dev/null

compile src build "-fprofile-use -fprofile-correction -w"
link build expected ""
rm -r build
CC="arcsum cc --profile $PWD/bundle $CC" compile src build ""
link build found ""
strip expected found -R .note.gnu.build-id
cmp expected found || fail "cc and GCC's own profile give different programs"
echo "GCC $($CC -dumpfullversion): cc gives the program that GCC's own profile gives"
