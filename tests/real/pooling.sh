#!/usr/bin/env bash
# usage: [CC=… CXX=…] pooling.sh
# Times the pooling of 16 builds of SQLite 3.46 for 3.50, against compiling that, and the inference of
# one function of over 10,000 blocks. Needs jq.
. "$(dirname "$0")/lib.sh"
start_daemon
cd "$work"

# seconds COMMAND…
seconds() {
  local start=$EPOCHREALTIME
  "$@" >&2
  jq -n "($EPOCHREALTIME - $start) * 1000 | round / 1000"
}
pull() { arcsum -q pull "$1" --for "$2" --into "$2" --json >pulled.json 2>/dev/null; }

sqlite_sources old 0.30.1
sqlite_sources new 0.35.0
compile new/src new/build "$INSTRUMENT" &
compile old/src old/build "$INSTRUMENT"
wait $!
link old/build old/program -fprofile-generate
# Nothing is shared between builds, so these cost as much as 16 that differ.
for build in $(seq 16); do
  arcsum -q register "sqlite/$build" old/build >/dev/null
  arcsum -q run "sqlite/$build" -- old/program "$build" >/dev/null
done
pooling=$(seconds pull sqlite new/build)
[ "$(jq '.builds | length' pulled.json)" = 16 ] || fail "not all builds were pooled"
compiling=$(seconds compile new/src new/build "$(jq -r '.flags | join(" ")' pulled.json)")
echo "Pooling 16 SQLite builds: $pooling s, against $compiling s to compile: $(jq -n "$pooling / $compiling * 1000 | round / 10")%"

# long DIR EVERY: one function, in which every so many statements one is new and another is gone.
long() {
  mkdir -p "$1"
  awk -v every="$2" 'BEGIN {
    print "volatile unsigned sink; void other(void);\nvoid huge(unsigned x) {"
    for (i = 1; i <= 4000; i++) {
      if (every && i % every == 0) printf "while (sink == %d) other();\n", i
      if (every && i % every == 7) continue
      printf "if (x %% %d)%ssink++;\n", i % 11 + 2, i * i % 7 ? " " : "\n"
      if (i * i % 13 < 5) printf "else if (x & %d) other();\n", i
    }
    print "}\nvoid other(void) { sink--; }\nint main(void) { for (int x = 0; x < 500; x++) huge(x); }" }' >"$1/long.c"
  $CC -O0 $INSTRUMENT -c "$1/long.c" -o "$1/long.o"
}
long before 0
long after 50
$CC before/long.o -lgcov -o before/program
arcsum -q register long/before before >/dev/null
arcsum -q run long/before -- before/program 2>/dev/null
inferring=$(seconds pull long after)
jq -e '.inferred_share > 0.5' pulled.json >/dev/null || fail "the long function was not inferred"
blocks=$(arcsum inspect after/long.gcno --json | jq '[.. | .blocks? // empty] | max')
[ "$blocks" -ge 10000 ] || fail "the long function has only $blocks blocks"
echo "Inferring a function of $blocks blocks with 160 edits: $inferring s"
