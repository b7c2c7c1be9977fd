#!/usr/bin/env bash
# The x86-64 binary in an empty root: the main job, host names, each distribution's certificates and a
# live process. Then the wheel, and the manual. Needs curl, dnsmasq, iproute2, jq, man and Python's venv.
[ -n "${HAS_OWN_NETWORK:-}" ] || HAS_OWN_NETWORK=1 exec unshare --net --mount "$0"
. "$(dirname "$0")/lib.sh"
needs curl dnsmasq ip jq man python3
ip link set lo up
root=$work/empty set=$fixtures/sets/gcc-12
trap 'kill $(jobs -p) 2>/dev/null || true; wait; umount -qR "$root"/{proc,dev/null} || true; [ -n "$WORK" ] || rm -rf --one-file-system "$work"' EXIT
mkdir "$root"
cp "$ARCSUM" "$root"
cp -r "$set/notes" "$set/runs" "$fixtures/certificates" "$root"
inside=(env -i "$(command -v chroot)" "$root" /arcsum --quiet)

"${inside[@]}" serve >/dev/null &
"${inside[@]}" health >/dev/null
"${inside[@]}" register app/v1 notes >/dev/null
for n in 1 2 3 4 5 6 7; do "${inside[@]}" push app/v1 runs/$n >/dev/null; done
"${inside[@]}" pull app/v1 --into pulled >/dev/null
diff -r -x '.arcsum-*' "$root/pulled" "$set/expected"
echo "with nothing else in its root, it serves, merges and pulls libgcov's bytes"

"${inside[@]}" serve --no-auth --data tls --listen 127.0.0.1:7421 --tls-cert certificates/chain.pem --tls-key certificates/server.key >/dev/null &
health=("${inside[@]}" health --server https://profiles.test:7421)
mkdir "$root/etc"
echo 127.0.0.1 profiles.test >"$root/etc/hosts"
"${health[@]}" --ca-cert certificates/root.pem >/dev/null
rm "$root/etc/hosts"
dnsmasq --keep-in-foreground --conf-file=/dev/null --pid-file= --no-resolv --no-hosts --address=/profiles.test/127.0.0.1 &
echo nameserver 127.0.0.1 >"$root/etc/resolv.conf"
echo 'hosts: mymachines resolve [!UNAVAIL=return] files mdns4_minimal [NOTFOUND=return] myhostname dns' >"$root/etc/nsswitch.conf"
"${health[@]}" --ca-cert certificates/root.pem >/dev/null
echo "it resolves a name from /etc/hosts, and from a name server"

# Debian's, Alpine's, and Red Hat's new and old.
for bundle in ssl/certs/ca-certificates.crt ssl/cert.pem pki/ca-trust/extracted/pem/tls-ca-bundle.pem pki/tls/certs/ca-bundle.crt; do
  if "${health[@]}" 2>/dev/null; then fail "it trusts a certificate with no authority"; fi
  install -D "$fixtures/certificates/root.pem" "$root/etc/$bundle"
  "${health[@]}" >/dev/null
  rm -r "${root:?}/etc/${bundle%%/*}"
  echo "it trusts /etc/$bundle"
done

# OpenSSL can be built without its locks.
for _ in 1 2 3; do
  curl --no-progress-meter --fail --parallel --parallel-immediate --header 'Connection: close' \
    --cacert "$fixtures/certificates/root.pem" --resolve profiles.test:7421:127.0.0.1 \
    'https://profiles.test:7421/healthz?[1-1000]' >/dev/null
done
echo "it serves TLS to many clients at once"

# What any container has.
mkdir "$root"/{proc,dev,tmp}
touch "$root/dev/null"
mount -t proc proc "$root/proc"
mount --bind /dev/null "$root/dev/null"
service "$CC" "$root/build" -static
"${inside[@]}" register app/live build >/dev/null
"${inside[@]}" run app/live --every 100ms -- build/service 100 sleep fork 20 _exit 3 _exit
is "calls under run --every" "$(calls app/live)" 123
"$root/build/service" 4000 stop &
until grep -q '^State:.T' /proc/$!/status; do sleep 0.1; done
"${inside[@]}" attach app/live --pid $! --spool spool
kill -KILL $!
is "calls after attach" "$(calls app/live)" 4123

python3 -m venv venv
venv/bin/pip install --quiet --disable-pip-version-check --no-index --find-links "$dist" arcsum
cmp venv/bin/arcsum "$ARCSUM"
echo "pip installs the same binary"
man --warnings --local-file x86_64/man/arcsum-run.1 2>&1 | grep -c -e --every >/dev/null
bash -c '. x86_64/completions/arcsum; complete -p arcsum' >/dev/null
echo "the manual and the completions load"
