# shellcheck shell=bash disable=SC2154  # tests/kernels/run and ARCH_fetch set the variables
# Packs a machine's files, and boots it.

# For a disk in memory, in the order in which they load. A kernel may have some built in.
# shellcheck disable=SC2034
zram_modules=(zsmalloc lzo_compress lzo_decompress lzo-rle lz4_compress lz4hc_compress zram)

# copy_to_guest PATH
# The path stays the same, so that Meson's commands and the programs' run paths hold there too.
copy_to_guest() {
	[[ -e $guest$1 ]] || install -D -- "$1" "$guest$1"
}

# Copies $kernel's $modules to $guest, with numbers that keep their order.
add_modules() {
	local name file copy number=10

	for name in "${modules[@]}"; do
		file=$(find "${kernel%/boot/*}" -name "$name.ko*")
		copy=$guest/modules/$((number++))-$name.ko
		case $file in
		*.ko) cp -- "$file" "$copy" ;;
		*.ko.xz) xzcat -- "$file" >"$copy" ;;
		esac
	done
}

# Writes $build/kernels/initramfs, for $kernel.
pack_initramfs() {
	local guest=$build/kernels/guest file

	rm -rf -- "$guest"
	install -d -- "$guest"/{,bin,dev,etc,mnt,modules,proc,sys} "$guest$build"
	install -d -m 1777 -- "$guest/tmp"
	install -- "$root/tests/kernels/init.sh" "$guest/init"
	install -- "$root/tests/kernels/copy.sh" "$guest/copy.sh"
	"${arch}_add_system"
	add_modules

	print_plan >"$guest/plan"
	while IFS= read -r file; do
		[[ ! -f $file ]] || "${arch}_add_file" "$file"
	done < <(plan_files)
	! checks_cp || ln -s -- "$build/examples/ringpool-cp" "$guest/bin/ringpool-cp"

	(cd -- "$guest" && find . | cpio --quiet -o -H newc -R 0:0) >"$build/kernels/initramfs"
}

# boot MACHINE
# The kernel has one serial port and the tests another, so that their lines never mix.
boot() {
	local log=$build/kernels/$1-console.log report=$build/kernels/$1-tests.log
	local start=$SECONDS status=0 limit_s
	local variables="CK_TIMEOUT_MULTIPLIER=$slowdown report_port=$report_port"

	limit_s=$(plan_limit_s)
	say "Booting ${kernel##*/}"
	rm -f -- "$log"
	timeout --foreground "$limit_s" "${qemu[0]}" -accel tcg,thread=multi -nic none -smp 2 -m 2G \
		-nodefaults -display none -no-reboot -serial "file:$log" -chardev stdio,id=report \
		"${qemu[@]:1}" -kernel "$kernel" -initrd "$build/kernels/initramfs" \
		-append "console=$console quiet panic=-1 oops=panic $variables" \
		</dev/null | tee -- "$report" || status=$?

	if ((status == 0)) && grep -qx 'Everything passed' "$report"; then
		say "Linux $1 passed in $((SECONDS - start)) s"
		return
	fi
	if [[ -s $log ]]; then
		say "The end of ${log#"$root"/}"
		tail -n 40 -- "$log" >&2
	fi
	((status != 124)) || say "Linux $1 did not finish in $limit_s s"
	return 1
}
