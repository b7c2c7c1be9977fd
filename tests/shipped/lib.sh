# Shared by the scripts here, which try what deploy/package has written. They need root.
set -euo pipefail
shipped=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
top=$(realpath "$shipped/../..")
dist=${CARGO_TARGET_DIR:-$top/target}/dist fixtures=$top/tests/fixtures
WORK_IS_KEPT=${WORK:-} WORK=${WORK:-$(mktemp -d)}
ARCSUM=$WORK/x86_64/arcsum
. "$top/tests/real/lib.sh"
WORK=$WORK_IS_KEPT
cd "$work"

needs() { for tool; do command -v "$tool" >/dev/null || fail "this needs $tool"; done; }

# unpack ARCH puts the tarball's files into ARCH/.
unpack() {
  mkdir -p "$1"
  tar -xzf "$dist"/arcsum-*-"$1"-linux.tar.gz -C "$1" --strip-components 1
}

# service COMPILER DIRECTORY [FLAG…] builds the fixtures' service there.
service() (
  mkdir -p "$2" && cd "$2"
  $1 -w -O2 -pthread $INSTRUMENT -c "$fixtures/src/service.c"
  $1 -pthread "${@:3}" -Wl,-u,pthread_mutex_init service.o -lgcov -o service 2>/dev/null
)

calls() { arcsum functions "$1" --filter work --json | jq '[.functions[] | select(.name == "work").entry_count] | add'; }

# is WHAT FOUND EXPECTED
is() { if [ "$2" = "$3" ]; then echo "$1: $2"; else fail "$1: $2, and not $3"; fi; }

[ "$(id -u)" = 0 ] || fail "this needs root"
(cd "$dist" && sha256sum --check --quiet SHA256SUMS) || fail "run deploy/package first"
unpack x86_64
