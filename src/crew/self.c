#include "crew/self.h"

THREAD_LOCAL struct self self;

void self_use_stripe(struct ringpool *pool)
{
	if (!self.stripe)
		self.stripe = (uint8_t)((thread_tag() >> TAG_SHIFT) % HOST_STRIPES + 1);
	stripe_set_add(&pool->used_stripes, self.stripe - 1U);
	self.counted_by = pool->identity;
}

uint32_t ringpool_home(void)
{
	return self.seat && self.seat->crew->id == RINGPOOL_IO_CREW ? self.seat->number : 0;
}

bool ringpool_in_callback(void)
{
	return self.must_not_wait;
}
