#include "spill/stores/redis/bell.h"

#include "os/clock.h"

#include <stdio.h>

/* The XREAD ends by itself now and then, which shows that the connection is alive. */
#define BLOCK_MS "5000"
#define OVERDUE (6 * SECOND)

/* For connecting, which holds up a claim that has its answer already. */
#define PATIENCE SECOND
#define REST SECOND

/* The reply has a whole job, which is of no use here. Rather than wait for the rest of a large one,
 * this runs out of time at once, and so hangs up. */
static void discard_reply(struct redis_bell *bell)
{
	redisReply *reply;

	redis_link_allow(&bell->link, 0);

	const int err = redis_link_receive(&bell->link, &reply);

	freeReplyObject(reply);
	bell->listening = false;
	if (err && err != -ETIMEDOUT)
		bell->rests_until = deadline_after(REST);
}

static int send_xread(struct redis_link *link, const char *stream_id, const char *bell_id)
{
	char key[sizeof(link->url->stream) + sizeof("{}:bell")];
	const char *words[10] = {"XREAD",   "COUNT",          "1", "BLOCK", BLOCK_MS,
				 "STREAMS", link->url->stream};
	int count = 7;

	snprintf(key, sizeof(key), "{%s}:bell", link->url->stream);
	if (bell_id)
		words[count++] = key;
	words[count++] = stream_id;
	if (bell_id)
		words[count++] = bell_id;
	redis_link_allow(link, PATIENCE);
	return redis_link_send(link, count, words, NULL);
}

int redis_bell_listen(struct redis_bell *bell, const char *stream_id, const char *bell_id)
{
	if (bell->listening &&
	    (!redis_link_is_quiet(&bell->link) || deadline_passed(bell->overdue)))
		discard_reply(bell);

	/* One that is still waiting has older ids, and so hears all that a new one would. */
	if (!bell->listening && deadline_passed(bell->rests_until)) {
		bell->listening = send_xread(&bell->link, stream_id, bell_id) == 0;
		bell->overdue = deadline_after(OVERDUE);
		if (!bell->listening)
			bell->rests_until = deadline_after(REST);
	}
	return bell->listening ? bell->link.fd : -1;
}
