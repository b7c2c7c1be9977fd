#!/usr/bin/env bash
# usage: nginx.sh
# Profiles Debian's nginx with its stock configuration: a root master in the background, and workers
# of another user. Under `run --every` and under `attach --every`, through a reload, a killed worker,
# an upgrade to another build and a graceful stop, each build must count just the requests that it
# logged. Needs root, apt's sources, libpcre2-dev, zlib1g-dev, iproute2, curl and jq.
. "$(dirname "$0")/lib.sh"
[ "$(id -u)" = 0 ] || fail "nginx changes its user only if root starts it"
cd "$work"

# The stock configuration listens on port 80, so the rest has a network of its own.
if [ "${1:-}" != --built ]; then
  chmod 755 .
  debian_sources nginx
  for build in old new; do
    (cd nginx && ./configure --prefix="$work/site" --builddir=$build --with-cc="$CC" \
      --with-cc-opt="-O2 $INSTRUMENT" --with-ld-opt=-fprofile-generate && make -j "$(nproc)" install) >make.log 2>&1 ||
      fail "$(tail make.log)"
  done
  ARCSUM=$ARCSUM WORK=$work unshare --net "$real/nginx.sh" --built
  exit
fi
ip link set lo up
start_daemon
trap 'kill $daemon $(cat site/logs/nginx.pid* 2>/dev/null) 2>/dev/null || true; wait' EXIT

until_true() {
  for _ in $(seq 300); do "$@" && return; sleep 0.1; done
  fail "it never came true: $*"
}
requests() { curl -s --noproxy '*' "http://127.0.0.1/?[1-$1]" >/dev/null || true; }
logged() { wc -l <site/logs/access.log; }
counted() {
  arcsum functions "$1" --filter ngx_http_log_handler --json | jq '[.functions[].entry_count] | add // 0'
}
has_counted() { [ "$(counted "$1")" = "$2" ]; }
master() { cat site/logs/nginx.pid; }
workers() { pgrep -P "$(master)" -f 'worker process'; }
has_worker_but() { [ "$(workers | wc -l)" = 1 ] && [ "$(workers)" != "$1" ]; }
has_ended() { ! grep -qs '^State:.[^Z]' "/proc/$1/status"; }
has_master_but() { [ -s site/logs/nginx.pid ] && [ "$(master)" != "$1" ]; }
install_build() { cp "nginx/$1/nginx" site/sbin/next && mv site/sbin/next site/sbin/nginx; }

for way in run attach; do
  for build in old new; do arcsum -q register $way/$build nginx/$build >/dev/null; done
  install_build old
  rm -f site/logs/*
  if [ $way = run ]; then
    arcsum -q run run/old --every 1s -- "$work/site/sbin/nginx" 2>said
  else
    "$work/site/sbin/nginx"
  fi
  until_true has_master_but 0
  until_true has_worker_but 0
  [ "$(ps -o user= -p "$(workers)")" != root ] || fail "the worker is root's"
  requests 500
  if [ $way = attach ]; then
    arcsum -q attach attach/old --pid "$(master)" --every 1s 2>said &
    attach=$!
  fi
  requests 1500
  until_true has_counted $way/old 2000

  worker=$(workers)
  requests 5000 &
  sleep 0.1 && kill -HUP "$(master)"
  wait $!
  until_true has_worker_but "$worker"

  worker=$(workers)
  requests 300
  sleep 0.1 && kill -KILL "$worker"
  until_true has_worker_but "$worker"
  requests 200

  old_master=$(master)
  install_build new
  kill -USR2 "$old_master"
  until_true has_master_but "$old_master"
  kill -QUIT "$old_master"
  until_true has_ended "$old_master"
  before_upgrade=$(logged)
  requests 700

  new_master=$(master)
  kill -QUIT "$new_master"
  until_true has_ended "$new_master"
  if [ $way = attach ]; then wait $attach; fi
  until_true has_counted $way/new $(($(logged) - before_upgrade))
  has_counted $way/old "$before_upgrade" || fail "$way: $(counted $way/old) requests of $before_upgrade"
  [ ! -s said ] || fail "$way: $(cat said)"
  for build in old new; do
    arcsum status $way/$build --json | jq -e '[.verdict.findings[].code] |
      all(. != "inexact_uploads" and . != "refused_uploads")' >/dev/null || fail "$(arcsum status $way/$build)"
  done
  echo "nginx under $way: $before_upgrade and $(counted $way/new) requests in the two builds, of $(logged) in the log"
done
