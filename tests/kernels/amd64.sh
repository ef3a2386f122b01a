# shellcheck shell=bash disable=SC2034,SC2154  # it shares its variables with tests/kernels/run
# The x86-64 machines. They run the host's own programs and libraries.

amd64_configure() {
	[[ $(uname -m) == x86_64 ]] || die "Linux $machine runs the host's programs, so that must be x86-64"
	install_packages "${test_packages[@]}" jq
	configure tests -Dtests=enabled -Dexamples=enabled # as tests/run does, to share its build
}

# amd64_fetch VERSION
amd64_fetch() {
	local package

	install_packages busybox-static cpio e2fsprogs qemu-system-x86 xz-utils
	package=$(flock "$root" apt-cache pkgnames "linux-image-$1." |
		grep -- '-cloud-amd64$' | sort -V | tail -1) ||
		die "apt knows no Linux $1; this needs Debian 12's sources and, as root: apt-get update"
	unpack "$package" "$package"

	kernel=$build/$package/boot/vmlinuz-${package#linux-image-}
	modules=("${zram_modules[@]}")
	qemu=(qemu-system-x86_64 -serial chardev:report)
	console=ttyS0 report_port=ttyS1
	slowdown=3 seconds_per_test=10
}

amd64_add_system() {
	copy_to_guest /bin/busybox
	amd64_add_file /sbin/mke2fs # BusyBox's makes only ext2
	# ldd does not list it: pthread_exit() and backtrace() load it when they are called.
	amd64_add_file "$(realpath -- "$(gcc -print-file-name=libgcc_s.so.1)")"
}

amd64_add_file() {
	local file libraries

	mapfile -t libraries < <(ldd "$1" 2>/dev/null | sed -n 's|^[^/]*\(/.*\) (0x.*)$|\1|p')
	for file in "$1" "${libraries[@]}"; do
		copy_to_guest "$file"
	done
}
