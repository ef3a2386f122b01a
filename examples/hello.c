#include <err.h>
#include <fcntl.h>
#include <ringpool.h>
#include <stdio.h>
#include <string.h>

static int64_t greet(void *text) /* a task: it may block or compute */
{
	return snprintf(text, 64, "Hello from a task, through a ring\n");
}

int main(void)
{
	struct ringpool *pool;
	struct ringpool_job job = {0};
	char text[64];

	if (fcntl(1, F_GETFD) < 0) /* if it is closed, the pool would get its number */
		err(1, "standard output");
	if (ringpool_create(&pool, NULL) < 0)
		errx(1, "%s", ringpool_last_error());

	ringpool_prep_task(&job, greet, text);
	int64_t result = ringpool_run(pool, &job);
	if (result < 0)
		errx(1, "task: %s", strerror((int)-result));

	ringpool_prep_write(&job, 1, text, (size_t)result, -1); /* IO: on a worker's ring */
	job.flags = RINGPOOL_WAITALL;
	result = ringpool_run(pool, &job);
	if (result < 0)
		errx(1, "standard output: %s", strerror((int)-result));

	ringpool_destroy(pool, RINGPOOL_FOREVER); /* here it cannot fail */
	return 0;
}
