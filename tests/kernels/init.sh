#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process. It runs /plan, which tests/kernels/run writes, then powers off.
# The kernel's command line sets $report_port and $CK_TIMEOUT_MULTIPLIER.

set -eu

/bin/busybox --install -s /bin
export PATH=/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mkdir /dev/pts /dev/shm
mount -t devpts devpts /dev/pts
mount -t tmpfs tmpfs /dev/shm
ln -s /proc/self/fd /dev/fd
ip link set lo up
printf '%s\n' root:x:0:0::/:/bin/sh nobody:x:65534:65534::/:/bin/sh >/etc/passwd
printf '%s\n' root:x:0: nobody:x:65534: >/etc/group

exec </dev/null >"/dev/${report_port:?}" 2>&1
stty -F "/dev/$report_port" -onlcr

# /tmp is ext4 on a block device, so that it has O_DIRECT and reads that miss the cache. The device
# is zram, which cannot refuse to wait: the ring treats its files differently.
for module in /modules/*.ko; do
	insmod "$module"
done
echo 4G >/sys/block/zram0/disksize
# zram's physical sector is a page, and mke2fs warns if that is larger than a block.
MKE2FS_DEVICE_PHYS_SECTSIZE=4096 /sbin/mke2fs -q -t ext4 -b 4096 -N 32768 -J size=16 \
	-E nodiscard,lazy_itable_init=0 /dev/zram0
mount -t ext4 /dev/zram0 /mnt
cp -a /tmp/. /mnt # the programs are there if the checkout is
chmod 1777 /mnt
mount -o move /mnt /tmp

cases=0
failed=

# run_test NAME SECONDS [VARIABLE=VALUE...] COMMAND...
run_test() {
	local name="$1" limit=$(($2 * CK_TIMEOUT_MULTIPLIER)) result=ok start count

	shift 2
	start=$(date +%s)
	printf '%-32s' "$name"
	timeout "$limit" env "$@" >/output 2>&1 || result="FAILED with status $?"
	count=$(awk -F '[ ,]' '/^[0-9]+%: Checks: / { n += $3 } END { print n ? n : 1 }' /output)
	cases=$((cases + count))
	printf '%4d cases %4d s  %s\n' "$count" $(($(date +%s) - start)) "$result"
	if [ "$result" != ok ]; then
		failed="$failed $name"
		cat /output
	fi
}

# check_cp DRIVER
check_cp() {
	for user in root nobody; do
		run_test "ringpool-cp-$1-as-$user" 30 "RINGPOOL_DRIVER=$1" su "$user" -c /copy.sh
	done
}

uname -srvm
# shellcheck source=/dev/null
. /plan

echo "$cases cases ran"
if [ "$failed" ]; then
	echo "Failed:$failed"
else
	echo "Everything passed"
fi
# Closing the port waits until it has sent everything.
exec >/dev/console 2>&1
poweroff -f
