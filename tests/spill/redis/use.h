/* The Redis store as the fixture's: the stream jobs, on a server for each test. */
#ifndef USE_H
#define USE_H

#include "fixture.h"

extern int redis_port;
extern pid_t redis_pid;

/* A library to preload into the server, if this is set before use_store(). */
extern const char *redis_preload;

/* Sends a command in hiredis's format, which must succeed. Returns the reply if it is a number. */
long long redis_do(const char *format, ...);

/* The number after `label` in the server's INFO, or 0 if it has none. */
long long redis_info(const char *label);

#define redis_writes() redis_info("rdb_changes_since_last_save:")
#define redis_calls_of(command) redis_info("cmdstat_" command ":calls=")

#endif
