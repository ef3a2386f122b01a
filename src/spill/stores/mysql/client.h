/* libmariadb, made fit for use inside a library: bounded waits, no signals, and errors as -errno.
 */
#pragma once

#include "spill/stores/mysql/address.h"

#include <mysql.h>
#include <signal.h>

/* libmariadb has lists of its own. */
#undef list_pop

/* Every call of libmariadb that may touch the network goes between these two. */
struct client_call {
	bool masks;
	sigset_t old_mask;
};

struct client_call client_enter(const struct mysql_address *address) SYMBOL(mysql_client_enter);
void client_leave(const struct client_call *call) SYMBOL(mysql_client_leave);

/* Logs in. Returns 0 or fails as a store does. The caller closes `*out` either way. */
int client_connect(MYSQL **out, const struct mysql_address *address) SYMBOL(mysql_client_connect);

/* Calls store_fail() for an error of the server's or of libmariadb's. */
int client_fail(unsigned code, const char *words) SYMBOL(mysql_client_fail);
