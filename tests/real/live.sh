#!/usr/bin/env bash
# usage: live.sh [COMPILER…]
# For each C compiler, on Lua as a stripped shared library: what is read from a stopped process is,
# byte for byte, what its runtime then writes; and periodic uploads add up to the arcs, runs and
# sum_max of its one dump at exit. Needs jq.
. "$(dirname "$0")/lib.sh"
start_daemon

# The lines of gcov-dump that are about summaries and arcs.
arcs() {
  find "$1" -name '*.gcda' | sort | xargs "${CC%gcc*}gcov-dump${CC##*gcc}" -l | cut -d: -f2- |
    awk '/COUNTERS|FUNCTION/ { is_wanted = /COUNTERS arcs/ } is_wanted || /SUMMARY/'
}

number=0
for CC in "${@:-$CC}"; do
  version=$($CC -dumpfullversion) number=$((number + 1))
  mkdir "$work/$number" && cd "$work/$number"
  lua_sources .
  mkdir main && mv src/lua_main.c main && cp src/*.h main
  compile src build "$INSTRUMENT -fPIC"
  compile main build/main "$INSTRUMENT $($CC --help=common | grep -oE -- '^  -f(condition|path)-coverage ' | xargs || true)"
  echo '{ global: lua*; local: *; };' >exports
  $CC -shared -s build/*.o -fprofile-generate -Wl,--version-script=exports -o liblua.so -lm -ldl
  # It runs just before the runtime writes, and moves no counter.
  echo '#include <signal.h>
    __attribute__((destructor(101))) static void stop(void) { raise(SIGSTOP); }' | $CC -xc -c - -o stop.o
  $CC -s build/main/*.o stop.o -fprofile-generate -L. -llua -Wl,-rpath,"$PWD" -o program -lpthread
  for way in stopped periodic; do arcsum -q register $way/$number build >/dev/null; done

  ./program "$real/programs/workload.lua" 1 40 >/dev/null &
  program=$!
  until grep -q liblua /proc/$program/maps; do sleep 0.01; done
  arcsum -q attach periodic/$number --pid $program --every 50ms &
  until grep -q '^State:.[Tt]' /proc/$program/status && sleep 0.2 && grep -q '^State:.[Tt]' /proc/$program/status; do sleep 0.05; done
  kill $! && wait $!
  arcsum -q attach stopped/$number --pid $program
  grep -q '^State:.T' /proc/$program/status || fail "$version: the process is no longer stopped"
  kill -CONT $program && wait $program

  for way in stopped periodic; do arcsum -q pull $way/$number --into $way >/dev/null 2>&1; done
  files=$(cd build && find . -name '*.gcda')
  for file in $files; do cmp "build/$file" "stopped/$file" || fail "$version: $file differs"; done
  uploads=$(arcsum status periodic/$number --json | jq .uploads)
  [ "$uploads" -gt 2 ] && [ "$(arcs build | wc -l)" -gt 1000 ] || fail "$version: too little was compared"
  cmp <(arcs build) <(arcs periodic) || fail "$version: the periodic uploads do not add up"
  echo "GCC $version: $(wc -w <<<"$files") files are the runtime's own, and $uploads periodic uploads add up to them"
done
