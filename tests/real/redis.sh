#!/usr/bin/env bash
# usage: redis.sh
# Profiles Debian's Redis, unmodified, under load and with forked children, and kills it. Its command
# counts must be what the clients sent, and the release must pass `audit`. Needs apt's sources and jq.
. "$(dirname "$0")/lib.sh"
start_daemon
cd "$work"
debian_sources redis
# build FLAGS TARGET…
build() { make -s -C redis/src -j "$(nproc)" CC="$CC" MALLOC=libc USE_SYSTEMD=no OPTIMIZATION=-O2 REDIS_CFLAGS="$1" REDIS_LDFLAGS="$1" "${@:2}" >make.log 2>&1 || fail "$(tail make.log)"; }

build "" redis-cli redis-benchmark
cp redis/src/redis-{cli,benchmark} .
build "$INSTRUMENT -fprofile-update=atomic" redis-server
arcsum -q register redis/live redis/src

port=$((20000 + RANDOM % 10000))
cli() { ./redis-cli -p $port "$@"; }
arcsum -q run redis/live --every 1s -- redis/src/redis-server --bind 127.0.0.1 --port $port --save "" --dir "$work" \
  --io-threads 2 --io-threads-do-reads yes >redis.log &
run=$!
until cli ping >/dev/null 2>&1; do sleep 0.1; done
for round in 1 2 3 4; do
  ./redis-benchmark -p $port -q -n 50000 -r 10000 -t set,get,incr,lpush >/dev/null &
  sleep 0.5 && cli bgsave >/dev/null
  wait $!
  until cli info persistence | grep -q rdb_bgsave_in_progress:0; do sleep 0.1; done
done
kill -KILL "$(cli info server | sed -n 's/^process_id:\([0-9]*\).*/\1/p')"
wait $run && fail "Redis was not killed"

calls() { arcsum functions redis/live --filter "$1" --json | jq --arg name "$1" '.functions[] | select(.name == $name) | .entry_count'; }
for command in set get incr lpush; do
  [ "$(calls ${command}Command)" = 200000 ] || fail "${command}Command has $(calls ${command}Command) calls, not 200000"
done
[ "$(calls rdbSave)" = 4 ] || fail "the children saved $(calls rdbSave) times, not 4"
arcsum status redis/live --json | jq -er 'select(.runs == 5 and .inconsistent_uploads == 0) |
  "Redis: each of four commands counts 200000 times, in \(.uploads) uploads of \(.runs) processes"'

# Its Makefile deletes *.gcda when the flags change.
flags=$(arcsum -q pull redis/live --layout flat --into profile 2>/dev/null)
build "$flags -fdump-ipa-profile" redis-server
arcsum audit redis/src --min-match 99 | tail -n 1
