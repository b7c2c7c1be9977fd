# Shared by the scripts here. ARCSUM names the binary (default: the release build), CC and CXX the
# compilers, and WORK a directory to keep (default: a temporary one).
set -euo pipefail
real=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
: "${CC:=gcc}" "${CXX:=g++}"
if [ -z "${ARCSUM:-}" ]; then
  cargo build --quiet --release --locked --manifest-path "$real/../../Cargo.toml" -p arcsum
  ARCSUM=$(cd "$real/../.." && cd "${CARGO_TARGET_DIR:-target}" && pwd)/release/arcsum
fi
PATH=$(dirname "$ARCSUM"):$PATH
work=${WORK:-$(mktemp -d)}
mkdir -p "$work"
trap 'kill ${daemon:-} 2>/dev/null || true; wait; [ -n "${WORK:-}" ] || rm -rf "$work"' EXIT
export ARCSUM_SPOOL=$work/spool
INSTRUMENT="-fprofile-generate -ftest-coverage"

fail() { echo "FAILED: $*" >&2; exit 1; }

crate_directory() {
  cargo metadata --locked --format-version 1 --manifest-path "$real/sources/Cargo.toml" |
    grep -o "\"manifest_path\":\"[^\"]*/$1-[0-9][^\"]*\"" | cut -d'"' -f4 | xargs dirname
}

# lua_sources DIR and sqlite_sources DIR lay the program out in DIR/src.
lua_sources() {
  mkdir -p "$1/src"
  cp "$(crate_directory lua-src)"/lua-5.4.*/*.[ch] "$real/programs/lua_main.c" "$1/src"
}
sqlite_sources() {
  mkdir -p "$1/src"
  cp "$(crate_directory libsqlite3-sys)"/sqlite3/sqlite3.[ch] "$real/programs/sqlite_main.c" "$1/src"
}

# compile SOURCE_DIR OBJECT_DIR FLAGS: from the current directory, with the paths spelled as given.
compile() {
  mkdir -p "$2"
  basename -s .c "$1"/*.c | xargs -P "$(nproc)" -I{} $CC -O2 -DLUA_USE_POSIX -DSQLITE_THREADSAFE=0 $3 -c "$1/{}.c" -o "$2/{}.o"
}

# link OBJECT_DIR PROGRAM FLAGS
link() { $CC "$1"/*.o $3 -o "$2" -lm -ldl -lpthread; }

# train PROGRAM DIR RUNS builds lua or sqlite in DIR and runs it. Each execution is written both to
# DIR/runs/NNN and, by libgcov, onto DIR/expected.
train() (
  "$1_sources" "$2"
  cd "$2"
  compile src build "$INSTRUMENT"
  $CC -c "$real/../fixtures/src/twin.c" -o twin.o
  link build program "twin.o -fprofile-generate"
  export GCOV_PREFIX_STRIP=$(pwd -P | tr -cd / | wc -c) TWIN_PREFIX=$PWD/expected
  GCOV_PREFIX_STRIP=$((GCOV_PREFIX_STRIP + 1))
  for seed in $(seq "$3"); do
    [ "$1" = lua ] && arguments="$real/programs/workload.lua $seed" || arguments=$seed
    GCOV_PREFIX=$PWD/runs/$(printf %03d "$seed") ./program $arguments
  done
)

start_daemon() {
  mkfifo "$work/started"
  arcsum serve --quiet --data "$work/data" --listen 127.0.0.1:0 >"$work/started" &
  daemon=$!
  read -r _ _ _ _ ARCSUM_SERVER <"$work/started"
  export ARCSUM_SERVER
}

# The sorted symbols that -fdump-ipa-profile says had a profile, over all dumps under DIR.
profiled_functions() {
  find "$1" -name '*i.profile' -exec awk '
    /^;; Function/ { symbol = $0; sub(/, funcdef_no.*/, "", symbol); sub(/.*\(\*?/, "", symbol) }
    /Profile feedback for function is available/ { print symbol }' {} + | sort
}
