/* The functions in the table of kinds: see job/kind.h. Each kind has a file here. */
#pragma once

#include "io/flight.h"

bool operation_step(struct flight *flight, struct job *job) SYMBOL(operation_step);
void operation_completed(struct flight *flight, struct job *job,
			 const struct completion *completion) SYMBOL(operation_completed);
bool try_step(struct flight *flight, struct job *job) SYMBOL(try_step);
int sqe_equip(struct job *job) SYMBOL(sqe_equip);

bool stream_step(struct flight *flight, struct job *job) SYMBOL(stream_step);
void stream_completed(struct flight *flight, struct job *job, const struct completion *completion)
	SYMBOL(stream_completed);

bool close_step(struct flight *flight, struct job *job) SYMBOL(close_step);
bool sleep_step(struct flight *flight, struct job *job) SYMBOL(sleep_step);
bool room_step(struct flight *flight, struct job *job) SYMBOL(room_step);

int fiber_equip(struct job *job) SYMBOL(fiber_equip);
int spawned_equip(struct job *job) SYMBOL(spawned_equip);
void fiber_release(struct job *job) SYMBOL(fiber_release);
bool fiber_step(struct flight *flight, struct job *job) SYMBOL(fiber_step);

int acquire_equip(struct job *job) SYMBOL(acquire_equip);
void acquire_release(struct job *job) SYMBOL(acquire_release);
bool acquire_step(struct flight *flight, struct job *job) SYMBOL(acquire_step);

int group_wait_equip(struct job *job) SYMBOL(group_wait_equip);
void group_wait_release(struct job *job) SYMBOL(group_wait_release);
bool group_wait_step(struct flight *flight, struct job *job) SYMBOL(group_wait_step);
