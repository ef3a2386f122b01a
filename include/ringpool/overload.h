/**
 * Overload: shedding, classes and keys.
 *
 * Shedding keeps the task queue short, so that the tasks which do run are on time. It is on while
 * the task crew has a `target_wait_ns`, and concerns only ordinary tasks: not urgent, background or
 * scheduled ones, those from ringpool_execute(), those that any task submits, or those that were
 * accepted while it was off. Time behind a key, or in a blocked submit, is not waiting.
 *
 * When the oldest such task has been waiting for more than the target throughout an interval of 20
 * times that, the crew is overloaded. It stays so until an interval passes with nothing shed.
 * Meanwhile a task that has waited twice the target completes as discarded, even if no worker is
 * free, and queue-first growth takes the queue to be full. A burst that clears within the interval
 * loses nothing. Shedding goes on after ringpool_shutdown().
 *
 * A job's class is urgent, ordinary or background. Tasks of a higher class start first, but each
 * lower class that waits gets 1 of a worker's starts in 16. No running task is ever interrupted for
 * another. Discard-oldest takes from the lowest class, and never from one above the new job's.
 *
 * A job with RINGPOOL_URGENT may use its crew's `urgent_places` when the crew is otherwise
 * saturated, or its home is full. Past those it meets the policy; if that blocks, it gets the next
 * urgent place or its turn at an ordinary one. Urgent IO is never queued.
 *
 * Tasks with RINGPOOL_BACKGROUND run on at most `background_workers` at once, so keep that below
 * `max_workers`. In a crew that has a place, one is admitted whenever it could start at once.
 * Otherwise they may fill half of the queue, rounded down, and then meet the policy, where they
 * hold up no submitter of another class. One that runs in its submitter or its waiter does not
 * count against the cap. IO ignores this flag.
 *
 * Tasks of one pool with the same `key` run one at a time in order of acceptance, whatever their
 * classes. Each sees what the last one wrote. Those that ran also complete in that order, so their
 * callbacks keep it at one home or inbox. A task that waits for its key has a place, and can be
 * cancelled, expire or be the oldest to discard, by itself. When its turn comes it joins the back
 * of its class's queue, as the newest.
 *
 * Caller-runs runs a task only if its key is free. Otherwise the caller waits for room, as under
 * the block policy and up to its `timeout_ns`. One of the crew's own tasks gets -EAGAIN instead,
 * under either policy. New-thread gives that too: a task that its key or the background cap holds
 * back starts no worker.
 *
 * A task that waits for one with a key, without a time limit, runs that key's earlier tasks too,
 * and sees a timeout or a cancel only between them. If it has the key itself, or runs inside a task
 * that has, the wait gives -EDEADLK. So it does, after about 100 ms, if the key's task is in turn
 * waiting for the caller, through any number of the pool's tasks. ringpool_run() then cancels its
 * job first.
 *
 * IO with a key needs a home: it is a follow-up, or submitted to a numbered one. It starts when
 * that home's last IO of the key has completed, whatever the result, and its callback at that home
 * has returned. So several senders can share a socket if they use RINGPOOL_WAITALL. A sequence
 * keeps the key until its end, and a close with a key waits for its turn before it cancels its
 * descriptor's other jobs. Tasks and IO do not share keys.
 */
#ifndef RINGPOOL_OVERLOAD_H
#define RINGPOOL_OVERLOAD_H

#include <ringpool/options.h>

/**
 * Sets up the task crew for requests that are useless when late: the default sizes, growth and
 * policy, and a `target_wait_ns` of 5 ms. Call ringpool_options_init() first.
 */
RINGPOOL_API void ringpool_preset_server(struct ringpool_options *options);

#endif
