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

# crate_directory CRATE [VERSION]: without a version, the one that sources/Cargo.lock has.
crate_directory() {
  local manifest=$real/sources/Cargo.toml locked=--locked
  if [ -n "${2:-}" ]; then
    manifest=$work/crates/$1-$2/Cargo.toml locked=
    mkdir -p "${manifest%/*}"
    printf '[package]\nname = "sources"\nedition = "2024"\n[lib]\npath = "lib.rs"\n[workspace]\n[dependencies]\n%s = { version = "=%s", default-features = false }\n' "$1" "$2" >"$manifest"
  fi
  cargo metadata --quiet $locked --format-version 1 --manifest-path "$manifest" |
    grep -o "\"manifest_path\":\"[^\"]*/registry/[^\"]*/$1-[0-9][^\"]*\"" | cut -d'"' -f4 | xargs dirname
}

# PROGRAM_sources DIR [CRATE_VERSION] lays the program out in DIR/src.
lua_sources() {
  mkdir -p "$1/src"
  cp "$(crate_directory lua-src "${2:-}")"/lua-5.4.*/*.[ch] "$real/programs/lua_main.c" "$1/src"
}
sqlite_sources() {
  mkdir -p "$1/src"
  cp "$(crate_directory libsqlite3-sys "${2:-}")"/sqlite3/sqlite3.[ch] "$real/programs/sqlite_main.c" "$1/src"
}
zlib_sources() {
  mkdir -p "$1/src"
  cp "$(crate_directory libz-sys "$2")"/src/zlib/*.[ch] "$real/programs/zlib_main.c" "$1/src"
  rm "$1"/src/{gz*,infback}.c
}
ada_sources() {
  mkdir -p "$1/src"
  cp "$(crate_directory ada-url "$2")"/deps/ada{.cpp,.h,_c.h} "$real/programs/ada_main.cpp" "$1/src"
}

# debian_sources PACKAGE lays the upstream sources of Debian's source package out in PACKAGE.
debian_sources() {
  mkdir -p apt/lists/partial apt/sources "$1"
  # The first entry is the release itself. Its updates have the same upstream sources.
  sed -e '/^$/q' -e 's/^Types: deb$/Types: deb-src/' /etc/apt/sources.list.d/debian.sources >apt/sources/debian.sources
  local options=(-qq -o Dir::Etc::SourceParts="$PWD/apt/sources" -o Dir::Etc::SourceList=/dev/null
    -o Dir::State::Lists="$PWD/apt/lists" -o Dir::Cache="$PWD/apt")
  (cd apt && apt-get "${options[@]}" update && apt-get "${options[@]}" source --download-only "$1") >apt.log 2>&1 ||
    fail "$(cat apt.log)"
  tar -xf apt/"$1"_*.orig.tar.?z -C "$1" --strip-components 1
}

# compile SOURCE_DIR OBJECT_DIR FLAGS: from the current directory, with the paths spelled as given.
compile() {
  local compiler=$CC extension=c
  # zlib 1.2.11 is in the C of before prototypes.
  if [ -e "$1/zlib.h" ]; then compiler="$CC -std=gnu17"; fi
  if compgen -G "$1/*.cpp" >/dev/null; then compiler="$CXX -std=c++20" extension=cpp; fi
  mkdir -p "$2"
  basename -s .$extension "$1"/*.$extension |
    xargs -P "$(nproc)" -I{} $compiler -O2 -DLUA_USE_POSIX -DSQLITE_THREADSAFE=0 $3 -c "$1/{}.$extension" -o "$2/{}.o"
}

# link OBJECT_DIR PROGRAM FLAGS
link() { $CXX "$1"/*.o $3 -o "$2" -static-libstdc++ -Wl,--as-needed -lm -ldl -lpthread; }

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

# agree_with_audit REPORT DIR: GCC had a profile for just the functions that `check --json` foretold.
agree_with_audit() {
  local symbols='[.functions[] | select(.has_profile) | .symbol] | sort | .[]'
  diff <(jq -r "$symbols" "$1") <(arcsum -q audit "$2" --json 2>/dev/null | jq -r "$symbols")
}
