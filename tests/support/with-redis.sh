#!/bin/sh
# Runs a test with redis-server on its PATH, or reports it as skipped if there is none.
# Meson starts tests in the build directory, where tests/run unpacks Redis.

PATH=$PWD/redis/usr/bin:$PATH
if ! command -v redis-server >/dev/null; then
	echo "There is no redis-server; tests/run fetches one."
	exit 77
fi
exec "$@"
