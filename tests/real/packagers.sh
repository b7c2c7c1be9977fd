#!/usr/bin/env bash
# usage: [CC=…] packagers.sh
# Releases two of Debian's programs in one pass each, as their packagers would: nginx by its own
# configure, and GNU sed inside dpkg-buildpackage. Needs root, apt's sources, libpcre2-dev,
# zlib1g-dev, curl, jq, and what `apt-get build-dep sed` installs.
. "$(dirname "$0")/lib.sh"
cd "$work"
quietly() { "$@" >"$work/log" 2>&1 || fail "$(tail -n 20 "$work/log")"; }

debian_sources nginx
cd nginx
quietly ./configure --prefix="$work/site" --with-cc="arcsum cc $CC" --with-cc-opt=-O2
ARCSUM_INSTRUMENT=1 quietly make -j "$(nproc)" install
printf 'daemon off; master_process off; events {} http { server { listen unix:%s; } }' "$work/socket" >../site/conf/nginx.conf
objs/nginx &
until [ -S "$work/socket" ]; do sleep 0.1; done
curl -sf --noproxy '*' --unix-socket "$work/socket" 'http://localhost/?[1-5000]' >/dev/null
kill -QUIT $! && wait $!
arcsum -q bundle objs/ --output ../nginx.bundle

# Configure's probes must find the same with the profile as without.
export ARCSUM_PROFILE=$work/nginx.bundle
cp objs/ngx_auto_config.h ../configured.h
rm -r objs
quietly ./configure --prefix="$work/site" --with-cc="arcsum cc $CC" --with-cc-opt=-O2
cmp objs/ngx_auto_config.h ../configured.h
quietly make -j "$(nproc)"
objs/nginx -t
arcsum audit objs/ --min-match 100
unset ARCSUM_PROFILE

cd "$work"
debian_sources sed
tar -xf apt/sed_*.debian.tar.?z -C sed
cp -r sed trained
export DEB_BUILD_OPTIONS="nocheck parallel=$(nproc)" CC="arcsum cc $CC"
(cd trained && ARCSUM_INSTRUMENT=1 quietly dpkg-buildpackage -b --no-sign && find . -name '*.gcda' -delete)
seq 200000 | trained/sed/sed -E 's/([0-9])5/<\1>/g; /77/d' >expected
arcsum -q bundle trained/ --output sed/debian/sed.bundle
sed -i '1a export CC = '"$CC"'\nexport ARCSUM_PROFILE = $(CURDIR)/debian/sed.bundle' sed/debian/rules
unset CC
for place in here somewhere/else; do
  mkdir -p $place && cp -r sed $place
  (cd $place/sed && quietly dpkg-buildpackage -b --no-sign)
done
# gnulib has objects that sed does not link. All the others must have every function's counts.
arcsum -q audit here/sed --min-match 70 --json | jq -e '.functions | map(select(.blocks > 0)) | group_by(.dump) | all(map(.has_profile) | unique | length == 1)' >/dev/null
seq 200000 | here/sed/sed/sed -E 's/([0-9])5/<\1>/g; /77/d' | cmp - expected
cmp here/sed_*.deb somewhere/else/sed_*.deb
echo "sed's package is the same in two directories"
