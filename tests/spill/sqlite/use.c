/* The SQLite store as the fixture's: the file jobs.db. */
#include "fixture.h"

#include <stdio.h>

void use_store(void)
{
	require_eq(fchdir(scratch_dir()), 0);
	(void)snprintf(store, sizeof(store), "sqlite:jobs.db");
}
