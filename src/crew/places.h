/* Places: the count that bounds a crew. No call here takes a lock or waits for another thread.
 *
 * Each stripe counts the places that its threads have taken and returned, and the difference of the
 * sums is the number in use. Summing reads every stripe, so most submits go on credit instead:
 *
 * - A recount opens an epoch, and makes the places that are free into that epoch's budget.
 * - A thread draws a batch from the budget as its own credit, which is good until the epoch ends.
 * - To use it, the thread counts a place as taken, and then checks that the epoch has not ended.
 * - When the budget is spent, the next submit recounts. That first ends the epoch, which revokes
 * all credit at once, and then sums. So it sees every place that was taken on the old credit.
 *
 * Only a sum ever refuses, so unused credit causes no false rejection. */
#pragma once

#include "os/base.h"

struct crew;

struct places {
	alignas(CACHE_LINE) _Atomic uint64_t epoch;  /* odd while it may have credit */
	alignas(CACHE_LINE) _Atomic uint64_t budget; /* its epoch's low half, above the count */
};

/* One thread's. */
struct credit {
	const struct crew *crew;
	uint64_t epoch;
	uint32_t left;
	_Atomic uint64_t *taken; /* its stripe's count in that crew */
};

void places_init(struct places *places) SYMBOL(places_init);

/* False if the crew is saturated. */
bool places_take(struct crew *crew) SYMBOL(places_take);

/* The first half of that, with the caller's credit for that crew. False if it needs a recount. */
bool places_take_on_credit(struct crew *crew, struct credit *credit) SYMBOL(places_take_on_credit);

/* Takes one, even above the capacity. It makes no system call and takes no lock. */
void places_force(struct crew *crew) SYMBOL(places_force);

/* Also offers it to those who wait for one, so the caller must hold no lock. */
void places_return(struct crew *crew) SYMBOL(places_return);

/* The two halves of that. */
void places_return_quietly(struct crew *crew) SYMBOL(places_return_quietly);
void places_offer(struct crew *crew) SYMBOL(places_offer);

/* After the capacity has changed. */
void places_resized(struct crew *crew) SYMBOL(places_resized);

/* How many are in use: no fewer than at some instant during the call. */
int64_t places_in_use(const struct crew *crew) SYMBOL(places_in_use);

/* A loose upper bound of that, from two loads. It is only good for decisions about growth. */
int64_t places_in_use_at_most(const struct crew *crew) SYMBOL(places_in_use_at_most);

/* The capacity less those in use. It is negative while places are forced above the capacity. */
int64_t places_free(const struct crew *crew) SYMBOL(places_free);

/* How many were ever taken. */
uint64_t places_taken(const struct crew *crew) SYMBOL(places_taken);
