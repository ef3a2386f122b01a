/* The steps of a cancel that a pool's thread may have to leave to its supervisor. */
#pragma once

#include "job/group.h"

/* Carries out the cancel of a job that the caller has marked and pinned. False, and the caller
 * keeps the pin, if that would mean waiting for another thread. */
bool cancel_pinned(struct job *job) SYMBOL(cancel_pinned);

/* Cancels the members of a cancelled group. False if the caller is a pool's thread, and has stopped
 * short of a lock that one of the host's has. The next call goes on from there. */
bool cancel_members(struct ringpool_group *group) SYMBOL(cancel_members);
