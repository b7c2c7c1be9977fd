#!/usr/bin/env bash
# usage: WORK=DIR bench-inputs.sh
# Makes what the benchmark runs on: 256 runs each of Lua and SQLite, a generated program of 5,000
# objects, Lua compiled with and without a pulled profile, and one run of Ada.
. "$(dirname "$0")/lib.sh"
start_daemon

pack() { for run in "$1"/runs/*; do tar -C "$run" --zstd -cf "$1/$(basename "$run").tar.zst" .; done; }
for program in lua sqlite; do
  train $program "$work/$program" 256
  pack "$work/$program"
done

cd "$work/lua"
cp "$real/programs/workload.lua" .
compile src plain ""
link plain program-plain ""
arcsum -q register lua/bench build
for run in runs/0[0-2]*; do arcsum push lua/bench "$run" >/dev/null; done
compile src build "$(arcsum -q pull lua/bench --into build)"
link build program-optimised ""

mkdir -p "$work"/{5000,500}/{build,runs/001}
cd "$work/5000/build"
for n in $(seq 1000 5999); do
  echo "static int step(int a, int b) { return a % b > 2 ? a / b : b; }
        static int walk(int k) { int sum = 0; for (int i = 1; i < k; i++) sum += step(i * $n, i + 3); return sum; }
        int sink$n;
        __attribute__((constructor)) static void start(void) { sink$n = walk($n % 50); }" >unit$n.c
done
ls | xargs -P "$(nproc)" -n 100 $CC $INSTRUMENT -c
echo 'int main(void) { return 0; }' | $CC -x c - -x none ./*.o -lgcov -o ../program
../program
rm ./*.o
cp unit1[0-4]*.gcno ../../500/build
cp unit1[0-4]*.gcda ../../500/runs/001
mv ./*.gcda ../runs/001
pack "$work/5000"
pack "$work/500"

ada_sources "$work/ada" 3.2.4
cd "$work/ada"
compile src build "$INSTRUMENT"
link build program -fprofile-generate
GCOV_PREFIX_STRIP=$(($(pwd -P | tr -cd / | wc -c) + 1)) GCOV_PREFIX=$PWD/runs/001 ./program 1 >/dev/null
touch complete
