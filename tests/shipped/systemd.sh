#!/usr/bin/env bash
# Installs the .deb into a fresh Debian, boots that under qemu-system, and runs systemd-guest there.
# Needs debootstrap, qemu-system-x86, e2fsprogs and Debian's apt.
. "$(dirname "$0")/lib.sh"
needs debootstrap qemu-system-x86_64 mkfs.ext4
[ -d debian ] || debootstrap --variant=minbase \
  --include=systemd,systemd-sysv,udev,dbus,kmod,procps,jq,libnss-systemd,linux-image-cloud-amd64 \
  bookworm debian >debootstrap.log || fail "$(tail debootstrap.log)"
rm -rf machine disk
cp -a debian machine
cp "$dist"/arcsum_*_amd64.deb machine/srv/arcsum.deb
service "$CC" machine/srv/build
install "$shipped/systemd-guest" machine/srv/
cat >machine/etc/systemd/system/guest.service <<END
[Unit]
After=multi-user.target
SuccessAction=poweroff-force
FailureAction=poweroff-force
[Service]
ExecStart=/srv/systemd-guest
StandardOutput=file:/dev/ttyS0
END
mkdir machine/etc/systemd/system/graphical.target.wants -p
ln -s ../guest.service machine/etc/systemd/system/graphical.target.wants/
mkfs.ext4 -q -d machine disk 2G >/dev/null
timeout 900 qemu-system-x86_64 -cpu max -smp 2 -m 1G -nographic -nic none -no-reboot -drive file=disk,format=raw,if=virtio \
  -kernel machine/boot/vmlinuz-* -initrd machine/boot/initrd.img-* \
  -append 'root=/dev/vda rw console=ttyS0 quiet panic=-1 systemd.mask=serial-getty@ttyS0.service' </dev/null | stdbuf -oL tr -d '\r\033' | tee console
grep -qx 'all passed' console || fail "under systemd"
