#!/bin/sh
# Usage: with-mysql.sh PROGRAM [ARGUMENT...]
#
# Runs a test with mysql-server.sh on its PATH, or reports it as skipped if there is no server.
# Meson starts tests in the build directory, where tests/run unpacks MariaDB. To test against
# another server, set MYSQLD to the absolute path of its program.
set -eu

case ${1:-} in
-h | --help) exec sed -n '2,/^[^#]/s/^# \?//p' "$0" ;;
esac

PATH=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd):$PATH
if [ -z "${MYSQLD:-}" ] && ! MYSQLD=$(PATH=$PWD/mariadb/usr/sbin:$PATH && command -v mariadbd); then
	echo "There is no mariadbd; tests/run fetches one."
	exit 77
fi

# Each server has its own data to start from, which is made once.
MYSQL_FRESH_DATA=$PWD/mysql-data-$("$MYSQLD" --no-defaults --version | cksum | cut -d ' ' -f 1)
export MYSQLD MYSQL_FRESH_DATA
mysql-server.sh --prepare
exec "$@"
