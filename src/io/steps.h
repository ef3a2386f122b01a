/* The functions in the table of kinds: see job/kind.h. Each kind has a file here. */
#pragma once

#include "io/flight.h"

bool operation_step(struct flight *flight, struct job *job) SYMBOL(operation_step);
void operation_completed(struct flight *flight, struct job *job,
			 const struct completion *completion) SYMBOL(operation_completed);

bool stream_step(struct flight *flight, struct job *job) SYMBOL(stream_step);
void stream_completed(struct flight *flight, struct job *job, const struct completion *completion)
	SYMBOL(stream_completed);

bool close_step(struct flight *flight, struct job *job) SYMBOL(close_step);
bool sleep_step(struct flight *flight, struct job *job) SYMBOL(sleep_step);
bool room_step(struct flight *flight, struct job *job) SYMBOL(room_step);
