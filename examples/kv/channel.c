/* A home's subscribers. A channel exists at a home while one of its clients subscribes to it. */
#include "kv.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

struct channel {
	char name[MAX_NAME + 1]; /* first, so that a channel compares as its name does */
	LIST_HEAD(, subscription) subscriptions;
};

static struct channel *find_or_add(struct home *home, const char *name)
{
	struct channel **const found = tfind(name, &home->channels, compare_names);

	if (found)
		return *found;

	struct channel *const channel = calloc(1, sizeof(*channel));

	if (!channel)
		return NULL;
	snprintf(channel->name, sizeof(channel->name), "%s", name);
	if (tsearch(channel, &home->channels, compare_names))
		return channel;
	free(channel);
	return NULL;
}

/* Returns 0, -EMLINK or -ENOMEM. */
int channel_subscribe(struct client *client, const char *name)
{
	for (unsigned i = 0; i < client->subscription_count; i++)
		if (strcmp(client->subscriptions[i].channel->name, name) == 0)
			return 0;
	if (client->subscription_count == MAX_SUBSCRIPTIONS)
		return -EMLINK;

	struct channel *const channel = find_or_add(this_home(), name);

	if (!channel)
		return -ENOMEM;

	struct subscription *const added = &client->subscriptions[client->subscription_count++];

	*added = (struct subscription){.client = client, .channel = channel};
	LIST_INSERT_HEAD(&channel->subscriptions, added, link);
	return 0;
}

void channel_leave_all(struct client *client)
{
	while (client->subscription_count) {
		struct subscription *const last =
			&client->subscriptions[--client->subscription_count];

		LIST_REMOVE(last, link);
		if (LIST_EMPTY(&last->channel->subscriptions)) {
			tdelete(last->channel, &this_home()->channels, compare_names);
			free(last->channel);
		}
	}
}

/* A client that is dropped here leaves in a later callback, so the list holds still. */
int channel_publish(struct home *home, struct request *request)
{
	struct channel **const found = tfind(request->name, &home->channels, compare_names);
	struct subscription *each = found ? LIST_FIRST(&(*found)->subscriptions) : NULL;
	int reached = 0;

	for (; each; each = LIST_NEXT(each, link)) {
		output_line(each->client, "MESSAGE %s %s", request->name, request->text);
		output_flush(each->client);
		reached += !each->client->dropped;
	}
	return reached;
}
