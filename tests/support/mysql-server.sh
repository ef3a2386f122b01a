#!/bin/sh
# Usage: mysql-server.sh FOLDER PORT [SERVER_OPTION...]
#        mysql-server.sh --prepare
#
# Becomes a database server on 127.0.0.1:PORT and FOLDER/socket, whose data and log are in FOLDER.
# It is ready once it greets a connection. Its user root has no password, and it has a database
# named test. A FOLDER that has served before keeps its data. --prepare starts no server, and
# only does the slow part of a first start.
#
# Run it under with-mysql.sh, which sets MYSQLD and MYSQL_FRESH_DATA.
set -eu

case ${1:-} in
-h | --help) exec sed -n '2,/^[^#]/s/^# \?//p' "$0" ;;
esac

server=${MYSQLD:?run this under with-mysql.sh}
prefix=${server%/*/*}

# Small files make for a quick copy and a quick start. Commits are as durable as by default.
options="--no-defaults --innodb-buffer-pool-size=64M --innodb-data-file-path=ibdata1:6M:autoextend
	--innodb-autoextend-increment=1 --innodb-use-native-aio=0 --performance-schema=0"
[ "$(id -u)" != 0 ] || options="$options --user=root"
case $server in
*/mariadbd) options="$options --innodb-log-file-size=16M --innodb-log-buffer-size=2M" ;;
*) options="$options --innodb-redo-log-capacity=32M --mysqlx=0 --skip-log-bin" ;;
esac

# shellcheck disable=SC2086  # the options are words
make_data() {
	mkdir -- "$1"
	case $server in
	*/mariadbd)
		{
			printf '%s;\n' 'CREATE DATABASE test' 'CREATE DATABASE mysql' 'USE mysql' \
				'SET @auth_root_socket = NULL'
			cat -- "$prefix"/share/m*/m*_system_tables.sql "$prefix"/share/m*/m*_system_tables_data.sql
		} | "$server" $options --basedir="$prefix" --datadir="$1" --tmpdir="${1%/*}" --bootstrap
		;;
	*)
		echo 'CREATE DATABASE test;' >"$1.sql"
		"$server" $options --basedir="$prefix" --datadir="$1" --tmpdir="${1%/*}" --initialize-insecure --init-file="$1.sql"
		;;
	esac
}

# Makes the data that every new server starts from. A half-made one never has its name.
prepare() {
	[ ! -d "$1" ] || return 0
	draft=$(mktemp -d "$1.XXXXXX")
	if ! make_data "$draft/data" >"$draft/log" 2>&1; then
		cat -- "$draft/log" >&2
		rm -rf -- "$draft"
		exit 1
	fi
	mv -T -- "$draft/data" "$1" 2>/dev/null || [ -d "$1" ] # another may have been quicker
	rm -rf -- "$draft"
}

if [ "${1:-}" = --prepare ]; then
	prepare "$MYSQL_FRESH_DATA"
	exit
fi

mkdir -p -- "${1:?a folder}"
folder=$(cd -- "$1" && pwd) port=${2:?a port}
shift 2
[ -d "$folder/data" ] || cp -R -- "$MYSQL_FRESH_DATA" "$folder/data"

# The socket's path is relative to the data, since an absolute one may be too long.
# shellcheck disable=SC2086
exec "$server" $options --basedir="$prefix" --datadir="$folder/data" --tmpdir="$folder" \
	--pid-file="$folder/pid" --socket=../socket \
	--bind-address=127.0.0.1 --port="$port" --max-allowed-packet=64M "$@" 2>>"$folder/log"
