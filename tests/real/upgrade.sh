#!/usr/bin/env bash
# usage: tests/with-postgres tests/real/upgrade.sh OLD NEW
# What the binary OLD stored in files, in PostgreSQL and in an export must open whole under NEW, and
# OLD's commands must work against NEW's daemon.
set -euo pipefail
old=$(realpath "$1") new=$(realpath "$2")
set=$(realpath "$(dirname "$0")/../fixtures/sets/gcc-12")
work=$(mktemp -d)
cd "$work"
export ARCSUM_SPOOL=$work/spool ARCSUM_SERVER
daemon=
trap 'stop; rm -rf "$work"' EXIT

stop() { if [ "$daemon" ]; then kill "$daemon"; wait "$daemon"; daemon=; fi; }
serve() {
  rm -f started && mkfifo started
  "$1" serve --quiet --listen 127.0.0.1:0 "${@:2}" >started &
  daemon=$!
  read -r _ _ _ _ ARCSUM_SERVER <started
}

# Every kind of record, through OLD's commands.
fill() {
  "$old" -q register "$1" "$set/notes"
  for n in 1 2 3 4 5 6; do "$old" -q push "$1" "$set/runs/$n" --id $n --label half=$((n / 4)); done
  "$old" -q push "$1" "$set/runs/1" --id mistake
  "$old" -q push "$1" "$set/runs/7" --id 7 --cumulative rack
  "$old" drop "$1" mistake 4
  "$old" restore "$1" 4
  "$old" compact "$1" --through 4
} >/dev/null

# The profile is the runtime's. Prints all else that OLD's commands can tell, except a warning's words.
describe() {
  rm -rf pulled
  "$old" -q pull "$1" --into pulled >/dev/null
  diff -r -x '.arcsum-*' pulled "$set/expected"
  "$old" -q verify "$1"
  for command in status uploads objects functions; do "$old" $command "$1" --json | grep -v '"detail":'; done
  "$old" functions "$1" --label half=1 --at 7 --json
}

for journal in "" "--journal ${ARCSUM_TEST_POSTGRES:?run this under tests/with-postgres}"; do
  rm -rf data imported
  serve "$old" --data data $journal
  fill app/old
  describe app/old >before
  "$old" -q export app/old -o export >/dev/null
  stop

  serve "$new" --data data $journal
  describe app/old | diff before -
  # A retry across the upgrade counts once, and new records follow the old in one journal.
  "$new" -q push app/old "$set/runs/6" --id 6 --label half=1 >/dev/null
  describe app/old | diff before -
  "$new" drop app/old 6 >/dev/null
  "$new" -q push app/old "$set/runs/6" --id again --label half=1 >/dev/null
  describe app/old >/dev/null
  fill app/new
  describe app/new >/dev/null
  stop

  serve "$new" --data imported
  "$old" -q import export >/dev/null
  describe app/old | diff before -
  stop
  echo "${journal:+PostgreSQL: }the data, its export and the old commands all work"
done
