#include <ringpool.h>
#include <stdio.h>

static int64_t greet(void *text) /* a task: it may block or compute */
{
	return snprintf(text, 64, "Hello from a task, through a ring\n");
}

int main(void)
{
	struct ringpool *pool;
	struct ringpool_job job = {0};
	char text[64];

	if (ringpool_create(&pool, NULL) < 0) {
		fprintf(stderr, "%s\n", ringpool_last_error());
		return 1;
	}
	ringpool_prep_task(&job, greet, text);
	int64_t result = ringpool_run(pool, &job);
	if (result > 0) { /* IO: a write on a worker's ring */
		ringpool_prep_write(&job, 1, text, (size_t)result, -1);
		result = ringpool_run(pool, &job);
	}
	return ringpool_destroy(pool, RINGPOOL_FOREVER) < 0 || result < 0;
}
