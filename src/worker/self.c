#include "worker/self.h"

#include "worker/complete.h"

_Thread_local struct self self;

uint32_t ringpool_home(void)
{
	return self.seat && self.seat->crew->id == RINGPOOL_IO_CREW ? self.seat->number : 0;
}

bool ringpool_stop_requested(void)
{
	const struct frame *const task = self.task;

	if (!task)
		return false;
	return task->job ? job_stop_reason(task->job) != 0
			 : phase_dooms(commons_phase(task->crew->commons), NULL);
}
