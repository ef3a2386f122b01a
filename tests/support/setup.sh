# shellcheck shell=bash disable=SC2034  # the scripts that source this file use its variables
# What the run scripts share: Debian packages and Meson builds.

set -euo pipefail

root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/../.." && pwd -P)

# Many tests spend their time waiting, so more run at once than there are CPUs.
export MESON_TESTTHREADS=${MESON_TESTTHREADS:-$((2 * $(nproc) + 4))}

library_packages=(gcc libc6-dev meson ninja-build pkg-config liburing-dev python3)
example_packages=("${library_packages[@]}" libuv1-dev libhttp-parser-dev curl wrk libsqlite3-dev libhiredis-dev libmariadb-dev libssl-dev)
test_packages=("${example_packages[@]}" g++ check socat openssl valgrind scdoc systemtap-sdt-dev)
bench_packages=("${example_packages[@]}" g++ libboost-dev libglib2.0-dev libtbb-dev fio)
# What HAProxy links with. It is itself only unpacked.
bench_packages+=(libcrypt1 liblua5.3-0 libopentracing-c-wrapper0 libpcre2-8-0 libsystemd0)
# The benchmark's peers in Rust and Go, which CI leaves out.
bench_language_packages=(cargo rustc librust-tokio-dev librust-rayon-dev golang-go)
# And nginx, Redis and MariaDB.
store_packages=(libaio-dev libatomic1 libcrypt1 libjemalloc2 liblzf1 libnuma1 libpcre2-8-0 libsystemd0 zlib1g)
test_packages+=("${store_packages[@]}")
bench_packages+=("${store_packages[@]}")

say() {
	printf '\n== %s\n' "$*" >&2
}

die() {
	printf '%s: %s\n' "$0" "$*" >&2
	exit 2
}

# install_packages PACKAGE...
# Installs those that are missing. Without apt, lists them all and lets the build decide.
install_packages() {
	local package missing=() as_root=(env DEBIAN_FRONTEND=noninteractive)

	if ! command -v apt-get >/dev/null; then
		say "This is not Debian or Ubuntu. You need your system's equivalents of: $*"
		return
	fi
	for package in $(printf '%s\n' "$@" | sort -u); do
		dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null |
			grep -x installed >/dev/null || missing+=("$package")
	done
	((${#missing[@]})) || return 0

	if ((EUID != 0)); then
		command -v sudo >/dev/null || die "there is no sudo; as root, run: apt-get install ${missing[*]}"
		as_root=(sudo "${as_root[@]}")
	fi
	say "Installing ${missing[*]}"
	as_root=(flock "$root" "${as_root[@]}") # two of these scripts may run at once
	"${as_root[@]}" apt-get -qq update >&2
	"${as_root[@]}" apt-get -qq install --no-install-recommends "${missing[@]}" >&2
}

# configure NAME [MESON_OPTION...]
# Sets up build-NAME and names it in $build. WERROR=true makes warnings errors.
configure() {
	build=$root/build-$1
	shift
	local options=("-Dwerror=${WERROR:-false}" "$@") output
	local recipe="$root ${CC:-} ${CXX:-} ${options[*]}" stamp=$build/recipe

	# The stamp is written last, so a set-up that was interrupted starts afresh, like one that
	# has moved or has other options.
	[[ -f $stamp && $(<"$stamp") == "$recipe" ]] && return
	rm -rf -- "$build"
	output=$(meson setup "${options[@]}" "$build" "$root" 2>&1) || die "meson setup failed: $output"
	printf '%s\n' "$recipe" >"$stamp"
}

# compile TARGET...
# Builds in $build. Standard output stays free for results.
compile() {
	local quiet=()

	[[ -t 2 ]] || quiet=(--quiet)
	say "Building in ${build#"$root"/}"
	ninja -C "$build" "${quiet[@]}" "$@" >&2
}

# unpack NAME PACKAGE...
# Puts a server's files in $build/NAME, since installing it would start a service. Without apt,
# does nothing.
unpack() {
	local target=$build/$1 download=$build/download package

	[[ ! -d $target ]] && command -v apt-get >/dev/null || return 0
	say "Unpacking $1 in ${build#"$root"/}"
	rm -rf -- "$download"
	mkdir -- "$download"
	(cd -- "$download" && flock "$root" apt-get -qq download "${@:2}" >&2) ||
		die "cannot download $1; as root, run: apt-get update"
	for package in "$download"/*.deb; do
		dpkg-deb -x "$package" "$download/files"
	done
	mv -- "$download/files" "$target"
}

# The program is in redis-tools; redis-server has the link to it. See with-redis.sh.
unpack_redis() {
	unpack redis redis-server redis-tools
}

# See with-mysql.sh.
unpack_mariadb() {
	unpack mariadb mariadb-server-core
}
