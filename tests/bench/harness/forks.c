#include "forks.h"

#include "harness.h"
#include "meter.h"

struct span span_split(struct span *own)
{
	const struct span child = {(own->first + own->last) / 2 + 1, own->last};

	own->last = child.first - 1;
	job_begin(child.first);
	return child;
}

int64_t span_finish(struct span span)
{
	job_end(span.first);
	return span.first;
}

void forks_measure(int64_t (*run_root)(struct span all))
{
	meter_start();
	job_begin(1);
	if ((uint64_t)run_root((struct span){1, job_count}) != job_count * (job_count + 1) / 2)
		fail("a task did not get its child's result");
	meter_stop();
}
