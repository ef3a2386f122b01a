# shellcheck shell=bash disable=SC2034,SC2154  # it shares its variables with tests/kernels/run
# The ARM64 machine. Its packages are only unpacked, in build-arm64, with an apt state of their own:
# the host's dpkg and apt learn of no other architecture. Remove that folder to get newer ones.

arm64_folder=$root/build-arm64
arm64_triplet=aarch64-linux-gnu
arm64_version=6.12
arm64_flavour=arm64-16k # Debian's largest pages, to show code that assumes 4 KiB

# What the programs compile against. The C and C++ libraries come with the cross compiler.
arm64_sysroot_packages=(check libsubunit-dev libsubunit0 liburing-dev liburing2 systemtap-sdt-dev)
# BusyBox, mke2fs, and every library that mke2fs and the programs load.
arm64_system_packages=(busybox-static e2fsprogs libblkid1 libc6 libcom-err2 libext2fs2 libgcc-s1
	libstdc++6 libsubunit0 liburing2 libuuid1)

# Fetches the lists of arm64 packages from the host's sources, once in a run.
arm64_update_apt() {
	local state=$arm64_folder/apt

	[[ ! ${arm64_apt_config:-} ]] || return 0
	arm64_apt_config=$state/apt.conf
	mkdir -p -- "$state/lists/partial" "$state/cache"
	: >"$state/status"
	cat >"$arm64_apt_config" <<-END
		#clear APT::Architectures;
		#clear APT::Update;
		APT::Architecture "arm64";
		APT::Architectures { "arm64"; };
		Acquire::Languages "none";
		Dir::Cache "$state/cache";
		Dir::State "$state";
		Dir::State::status "$state/status";
	END
	say "Fetching the lists of arm64 packages"
	# Unlike APT_CONFIG, -c is read last, and so can clear the hooks that act on the host's state.
	apt-get -qq -c "$arm64_apt_config" update >&2 || die "cannot fetch the lists of arm64 packages"
}

# arm64_unpack NAME PACKAGE...
# Puts the packages' files in build-arm64/NAME, unless just these are there.
arm64_unpack() {
	local target=$arm64_folder/$1

	[[ -f $target/packages && $(<"$target/packages") == "${*:2}" ]] && return
	rm -rf -- "$target"
	arm64_update_apt
	APT_CONFIG=$arm64_apt_config build=$arm64_folder unpack "$@"
	printf '%s\n' "${*:2}" >"$target/packages"
}

arm64_print_cross_file() {
	cat <<-END
		[constants]
		sysroot = '$arm64_folder/sysroot'

		[binaries]
		c = ['$arm64_triplet-gcc', '--sysroot=' + sysroot]
		cpp = ['$arm64_triplet-g++', '--sysroot=' + sysroot]
		ar = '$arm64_triplet-ar'
		strip = '$arm64_triplet-strip'
		pkgconfig = 'pkg-config'

		[properties]
		sys_root = sysroot
		pkg_config_libdir = sysroot / 'usr/lib/$arm64_triplet/pkgconfig'

		[host_machine]
		system = 'linux'
		cpu_family = 'aarch64'
		cpu = 'aarch64'
		endian = 'little'
	END
}

arm64_configure() {
	local cross_file=$arm64_folder/cross.ini name=optimised
	local options=(-Dtests=enabled -Dexamples=enabled -Dusdt=enabled -Dspill=disabled -Dman=disabled)

	install_packages {gcc,g++}-"$arm64_triplet" libc6-dev-arm64-cross jq meson ninja-build pkg-config
	arm64_unpack sysroot "${arm64_sysroot_packages[@]}"
	# Meson sets the build up again whenever this file is written.
	arm64_print_cross_file | cmp -s - "$cross_file" || arm64_print_cross_file >"$cross_file"

	if $build_only; then
		name=unoptimised
		options+=(-Doptimization=0 -Ddebug=false -Ddefault_library=static)
	fi
	configure "arm64/$name" --cross-file "$cross_file" "${options[@]}"
}

arm64_fetch() {
	local package

	install_packages cpio qemu-system-arm xz-utils
	arm64_unpack system "${arm64_system_packages[@]}"
	if [[ ! -f $arm64_folder/kernel/packages ]]; then
		arm64_update_apt
		package=$(apt-cache -c "$arm64_apt_config" pkgnames "linux-image-$arm64_version." |
			grep -- "-$arm64_flavour\$" | sort -V | tail -1) ||
			die "apt knows no Linux $arm64_version for $arm64_flavour; this needs Debian 12's sources"
		arm64_unpack kernel "$package"
	fi
	package=$(<"$arm64_folder/kernel/packages")

	kernel=$arm64_folder/kernel/boot/vmlinuz-${package#linux-image-}
	modules=("${zram_modules[@]}" crc16 crc32c_generic mbcache jbd2 ext4)
	# This CPU has 16 KiB pages and ARMv8.1's atomics, but neither pointer authentication nor SVE,
	# which are slow to emulate. The board has only one serial port of its own.
	qemu=(qemu-system-aarch64 -machine 'virt,gic-version=3' -cpu neoverse-n1
		-device 'pci-serial,chardev=report')
	console=ttyAMA0 report_port=ttyS0
	slowdown=10 seconds_per_test=30
}

arm64_add_system() {
	(cd -- "$arm64_folder/system" && cp -a --parents -t "$guest" bin/busybox sbin/mke2fs \
		lib/ld-linux-aarch64.so.1 {,usr/}lib/"$arm64_triplet"/*.so*)
}

arm64_add_file() {
	copy_to_guest "$1"
}
