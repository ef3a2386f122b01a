#!/bin/busybox sh
# shellcheck shell=dash
# Checks ringpool-cp in the guest, which has no Python. Before Linux 6.10, a user other than root
# has to name a finished copy through /proc.

set -eux

cd "$(mktemp -d)"
mkdir -p tree/branch/bare
head -c 1000003 /dev/urandom >tree/large
echo small >tree/branch/small
: >tree/empty
ln -s branch/small tree/link

ringpool-cp tree/large new
cmp tree/large new

echo old >replaced
ringpool-cp --sync tree/large replaced
cmp tree/large replaced

head -c 1000003 tree/large | ringpool-cp /dev/fd/0 piped
cmp tree/large piped

ringpool-cp -r tree copy
diff -r tree copy
test -d copy/branch/bare
test "$(readlink copy/link)" = branch/small

ln tree/large tree/branch/hard
chmod 751 tree/branch
touch -d '2001-02-03 04:05:06' tree/large tree/branch
ringpool-cp -a tree archive
test "$(stat -c %i archive/large)" = "$(stat -c %i archive/branch/hard)"
for name in large branch; do
	test "$(stat -c '%a %u %g %y' "tree/$name")" = "$(stat -c '%a %u %g %y' "archive/$name")"
done

test -z "$(find . -name '*.partial')"
