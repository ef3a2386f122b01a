#!/bin/sh
# Usage: with-redis.sh PROGRAM [ARGUMENT...]
#
# Runs a test with redis-server on its PATH, or reports it as skipped if there is none.
# Meson starts tests in the build directory, where tests/run unpacks Redis.

case ${1:-} in
-h | --help) exec sed -n '2,/^[^#]/s/^# \?//p' "$0" ;;
esac

PATH=$PWD/redis/usr/bin:$PATH
if ! command -v redis-server >/dev/null; then
	echo "There is no redis-server; tests/run fetches one."
	exit 77
fi
exec "$@"
