/**
 * Groups: wait for, or cancel, many jobs at once.
 *
 * A job joins the group in its `group` field when it is submitted, and leaves when its callback has
 * returned. A group can be used again, and can span pools. With holds it is a countdown latch.
 *
 * A wait can miss that a group was empty, if it is filled again at once and many times over.
 */
#ifndef RINGPOOL_GROUP_H
#define RINGPOOL_GROUP_H

#include <ringpool/base.h>

/** Makes an empty group. Returns 0 or -ENOMEM. */
RINGPOOL_API int ringpool_group_create(struct ringpool_group **group);

/** Adds `count` holds, each of which counts like a job. Returns 0. */
RINGPOOL_API int ringpool_group_hold(struct ringpool_group *group, unsigned count);

/** Takes one hold away. Returns 0, or -EINVAL if there is none. */
RINGPOOL_API int ringpool_group_release(struct ringpool_group *group);

/**
 * Waits until the group has no jobs and no holds. A task that waits without a time limit runs the
 * group's queued tasks itself.
 *
 * Returns 0, -ETIMEDOUT, or -EDEADLK if the call would wait in a plain callback, for the calling
 * task or fiber, or too deeply nested.
 */
RINGPOOL_API int ringpool_group_wait(struct ringpool_group *group, uint64_t timeout_ns);

/**
 * Prepares a job that completes with result 0 when the group is empty: a group wait for callbacks.
 * It needs no place. Unlike ringpool_group_wait(), it runs no tasks, so a task that waits for it
 * needs other workers for those.
 *
 * Its submit gives -EDEADLK if the job is itself in that group. Nor may a member of the group
 * wait for it, which is not detected.
 */
RINGPOOL_API void ringpool_prep_group_wait(struct ringpool_job *job, struct ringpool_group *group);

/** Cancels the group's jobs, for good: later submits but a close get -ECANCELED. Holds stay. */
RINGPOOL_API void ringpool_group_cancel(struct ringpool_group *group);

/** Frees a group. Returns 0, or -EBUSY while it has jobs or holds. */
RINGPOOL_API int ringpool_group_destroy(struct ringpool_group *group);

#endif
