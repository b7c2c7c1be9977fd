#!/usr/bin/env bash
# usage: image.sh [OPTION OF buildah build…]
# Builds the image with buildah, and runs its own command and health check as its own user. Then checks
# the compose file. Needs buildah, docker-compose and jq.
. "$(dirname "$0")/lib.sh"
needs buildah docker-compose jq
export BUILDAH_ISOLATION=chroot
buildah build --quiet --format docker --file "$top/deploy/Dockerfile" --ignorefile "$top/deploy/Dockerfile.dockerignore" \
  --tag arcsum-trial "$@" "$top" >build.log 2>&1 || fail "$(tail build.log)"
container=$(buildah from arcsum-trial)
trap 'kill ${daemon:-} 2>/dev/null || true; wait; buildah rm "$container" >/dev/null; [ -n "$WORK" ] || rm -rf "$work"' EXIT
setting() { buildah inspect --type image arcsum-trial | jq -r ".Docker.config | $1"; }
mapfile -t command < <(setting '.Entrypoint + .Cmd | .[]')
mapfile -t health < <(setting '.Healthcheck.Test[1:][]')
files=$(buildah mount "$container")
if cmp -s "$files/usr/local/bin/arcsum" "$ARCSUM"; then same="the same as"; else same="not that in"; fi
echo "the image has $(du -sm "$files" | cut -f1) MiB, and its binary is $same the tarball's"
[ -s "$files/etc/ssl/certs/ca-certificates.crt" ] || fail "it has no certificates"

# A volume starts as a copy of the image's directory.
cp -a "$files/var/lib/arcsum" volume
port=$((20000 + RANDOM % 10000))
export ARCSUM_SERVER=http://127.0.0.1:$port
inside=(buildah run --volume "$work/volume:/var/lib/arcsum" --env ARCSUM_LISTEN=127.0.0.1:$port --env ARCSUM_SERVER=$ARCSUM_SERVER "$container" --)
if "${inside[@]}" "${health[@]}" 2>/dev/null; then fail "it is healthy with no daemon"; fi
ARCSUM_TOKEN=$("${inside[@]}" arcsum -q token --scope admin)
export ARCSUM_TOKEN
"${inside[@]}" "${command[@]}" >daemon.log 2>&1 &
daemon=$!
arcsum -q health >/dev/null
"${inside[@]}" "${health[@]}"
set=$fixtures/sets/gcc-12
arcsum -q register app/v1 "$set/notes" >/dev/null
for n in 1 2 3 4 5 6 7; do arcsum -q push app/v1 "$set/runs/$n" >/dev/null; done
arcsum -q pull app/v1 --into pulled >/dev/null
diff -r -x '.arcsum-*' pulled "$set/expected"
is "the journal's owner" "$(stat -c %u volume/journal/*.journal)" 7420

POSTGRES_PASSWORD=example docker-compose --file "$top/deploy/compose.yaml" config --quiet
echo "the compose file is valid"
