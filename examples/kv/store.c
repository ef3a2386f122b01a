/* A home's keys. An entry is "key\0value\0", so it compares as its key does. */
#include "kv.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

/* Copies the value, which may be replaced while the answer travels. */
int store_get(struct home *home, struct request *request)
{
	char **const entry = tfind(request->name, &home->keys, compare_names);

	if (entry)
		snprintf(request->value, sizeof(request->value), "%s", strchr(*entry, '\0') + 1);
	return entry != NULL;
}

int store_set(struct home *home, struct request *request)
{
	char **const old = tfind(request->name, &home->keys, compare_names);
	char *entry;

	if (!old && home->key_count == MAX_KEYS)
		return -ENOSPC;
	if (asprintf(&entry, "%s%c%s", request->name, '\0', request->text) < 0)
		return -ENOMEM;
	if (old) {
		free(*old);
		*old = entry;
	} else if (tsearch(entry, &home->keys, compare_names)) {
		home->key_count++;
	} else {
		free(entry);
		return -ENOMEM;
	}
	return 0;
}

int store_delete(struct home *home, struct request *request)
{
	char **const found = tfind(request->name, &home->keys, compare_names);

	if (!found)
		return 0;

	char *const entry = *found;

	tdelete(entry, &home->keys, compare_names);
	free(entry);
	home->key_count--;
	return 1;
}
