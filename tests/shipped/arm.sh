#!/usr/bin/env bash
# The aarch64 binary. Under qemu-user it serves, merges a cross-compiled Lua's runs, and opens the x86-64
# binary's data. Under qemu-system, with Debian's kernel, it reads live processes.
# Needs gcc-aarch64-linux-gnu, qemu-user, qemu-system-arm, cpio, jq and Debian's apt.
. "$(dirname "$0")/lib.sh"
needs aarch64-linux-gnu-gcc qemu-aarch64 qemu-system-aarch64 cpio jq
unpack aarch64
arm() { qemu-aarch64 "$work/aarch64/arcsum" --quiet "$@"; }

train lua "$work/lua" 8
cd lua
start_daemon
arcsum -q register lua/x86_64 build >/dev/null
for run in runs/*; do arcsum -q push lua/x86_64 "$run" >/dev/null; done
kill $daemon && wait $daemon

qemu-aarch64 "$work/aarch64/arcsum" serve --quiet --data "$work/data" --listen "${ARCSUM_SERVER#http://}" >/dev/null &
daemon=$!
arm health >/dev/null
arm verify >/dev/null
arm pull lua/x86_64 --into pulled >/dev/null
diff -r -x '.arcsum-*' expected pulled
echo "it opens the x86-64 daemon's data, and gives the same bytes"

CC=aarch64-linux-gnu-gcc
compile src arm "$INSTRUMENT"
$CC -c "$fixtures/src/twin.c" -o twin.o
$CC arm/*.o twin.o -fprofile-generate -lm -ldl -o arm-program
arm register lua/aarch64 arm >/dev/null
strip=$(($(pwd -P | tr -cd / | wc -c) + 1))
for seed in $(seq 8); do
  GCOV_PREFIX_STRIP=$strip TWIN_PREFIX=$PWD/arm-expected GCOV_PREFIX=$PWD/arm-runs/$seed \
    qemu-aarch64 -L /usr/aarch64-linux-gnu arm-program "$real/programs/workload.lua" "$seed"
  arm push lua/aarch64 "arm-runs/$seed" >/dev/null
done
arm pull lua/aarch64 --into arm-pulled >/dev/null
diff -r -x '.arcsum-*' arm-expected arm-pulled
echo "it merges 8 runs of an aarch64 Lua to libgcov's bytes"

flags=$(arcsum pull lua/x86_64 --for arm --into arm)
arcsum -q pull lua/x86_64 --for arm --into carried >/dev/null 2>&1
compile src arm "$flags -Werror=coverage-mismatch -fdump-ipa-profile"
arcsum audit arm --min-match 90 | head -n 1
arcsum diff carried arm-expected | head -n 3
kill $daemon && wait $daemon
cd "$work"

mkdir -p apt/lists/partial machine/{bin,proc,dev,tmp}
touch apt/status
apt=(-qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State::Lists="$PWD/apt/lists"
  -o Dir::State::status="$PWD/apt/status" -o Dir::Cache="$PWD/apt" -o APT::Sandbox::User=root)
apt-get "${apt[@]}" update
kernel=$(apt-cache "${apt[@]}" depends linux-image-cloud-arm64 | awk '/Depends/ { print $2; exit }')
(cd apt && apt-get "${apt[@]}" download "$kernel" busybox-static)
dpkg-deb --fsys-tarfile apt/linux-image-*.deb | tar -xO --wildcards './boot/vmlinuz-*' >kernel
dpkg-deb --fsys-tarfile apt/busybox-static_*.deb | tar -xO --wildcards '*bin/busybox' >machine/bin/busybox
chmod +x machine/bin/busybox
cp aarch64/arcsum machine/bin
service $CC machine/build -static
cp "$shipped/arm-init" machine/init
(cd machine && find . | cpio --quiet -o -H newc) >initrd
timeout 600 qemu-system-aarch64 -M virt -cpu cortex-a57 -smp 2 -m 1G -nographic -nic none -no-reboot \
  -kernel kernel -initrd initrd -append 'quiet panic=-1' </dev/null | stdbuf -oL tr -d '\r' | tee console
grep -qx 'all passed' console || fail "on an aarch64 kernel"
