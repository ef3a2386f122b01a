#include "crew/self.h"

_Thread_local struct self self;

uint32_t ringpool_home(void)
{
	return self.seat && self.seat->crew->id == RINGPOOL_IO_CREW ? self.seat->number : 0;
}

bool ringpool_in_callback(void)
{
	return self.must_not_wait;
}
