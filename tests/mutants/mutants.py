"""Plausible bugs, each as a replacement or two in the source."""

from typing import NamedTuple


class Edit(NamedTuple):
    path: str
    right: str
    wrong: str


class Mutant:
    """`suspect` names the test that is run first, since it is the likeliest to fail."""

    def __init__(self, name: str, suspect: str, *edits: Edit) -> None:
        self.name = name
        self.suspect = suspect
        self.edits = edits


RINGS = [
    Mutant(
        "no-recheck-before-sleep",
        "queue_windows",
        Edit("src/driver/uring/ring.c", "unless->holds(unless->arg)", "false"),
    ),
    Mutant(
        "bell-not-rearmed",
        "raw_sqe",
        Edit("src/driver/uring/ring.c", "= event->flags & IORING_CQE_F_MORE;", "= true;"),
    ),
    Mutant(
        "bell-leaks-when-the-ring-fails",
        "faults",
        Edit("src/driver/uring/ring.c", "bell_close(bell);", "(void)bell;"),
    ),
    Mutant(
        "bell-closed-under-its-ringer",
        "windows",
        Edit("src/os/bell.c", " && !writers", ""),
    ),
    Mutant(
        "stream-not-rearmed",
        "recv_stream",
        Edit("src/driver/streams.c", "*result > 0 ? REQUEST_AGAIN : REQUEST_DONE", "REQUEST_DONE"),
    ),
    Mutant(
        "zero-copy-buffer-released-early",
        "zero_copy",
        Edit("src/driver/uring/ring.c", "likely(event->tag > TAG_BELL)", "event->tag > TAG_BELL && !(event->flags & IORING_CQE_F_NOTIF)"),
        Edit("src/driver/uring/driver.c", "(event.flags & IORING_CQE_F_MORE) ||", "request->attempts.way == WAY_WATCH ||"),
    ),
    Mutant(
        "timer-outlives-its-job",
        "cancel",
        Edit("src/io/progress.c", "wheel_set(flight->timers, &job->timer, NEVER);", ""),
    ),
    Mutant(
        "cancel-beats-a-result",
        "cancel",
        Edit(
            "src/io/operation.c",
            "io_land(flight, job, RINGPOOL_RAN, completion->result);",
            "io_land(flight, job, job->is.outcome ?: RINGPOOL_RAN, completion->result);",
        ),
    ),
    Mutant(
        "retires-with-mail",
        "windows",
        Edit(
            "src/job/mailbox.h",
            "intake_unmark_if_empty(&mailbox->jobs)",
            "atomic_fetch_and(&mailbox->jobs.top, ~INTAKE_MARK)",
        ),
    ),
    Mutant(
        "home-spins-on-unrung-mail",
        "windows",
        Edit("src/homes/loop.c", "bell_ring(&home->mailbox.bell); /*", "/*"),
    ),
]

IO = [
    Mutant(
        "position-left-to-the-ring",
        "file_position",
        Edit("src/driver/uring/read_write.c", "in_order = op->offset == OWN_POSITION ||", "in_order ="),
    ),
    Mutant(
        "short-try-goes-on-inside-a-vector",
        "uncached",
        Edit("src/driver/uring/read_write.c", "request->done -= (uint32_t)*result;", ""),
    ),
    Mutant(
        "messages-joined",
        "matrix",
        Edit("src/driver/transfer.c", "if (socket_has_messages(op_source(op)))", "if (false)"),
    ),
    Mutant(
        "splice-asks-for-more-than-fits",
        "splice",
        Edit("src/driver/splice.c", "clips ? socket_room(driver, sink.fd) : 0", "clips ? !socket_room(driver, sink.fd) : 0"),
    ),
    Mutant(
        "stuck-helpers-still-count",
        "helpers",
        Edit("src/driver/helper_queue.c", "queue->stuck += queue->helpers;\n\t\tqueue->helpers = 0;\n\t\tqueue->stalls++;", ""),
    ),
    Mutant(
        "helper-not-interrupted",
        "opens",
        Edit("src/driver/helper_queue.c", "atomic_store(&request->interrupted, true);", ""),
    ),
]

EPOLL = [
    Mutant(
        "epoll-no-recheck-before-sleep",
        "queue_windows-epoll",
        Edit("src/driver/epoll/driver.c", "unless->holds(unless->arg)", "false"),
    ),
    Mutant(
        "epoll-notice-keeps-waking",
        "odd_events-epoll",
        Edit("src/driver/epoll/watches.c", "watch->has_notice = watch == watches->kept;", "watch->has_notice = false;"),
    ),
    Mutant(
        "epoll-second-waiter-forgotten",
        "shared_descriptors-epoll",
        Edit("src/driver/epoll/watches.c", "if (unlikely(wanted_events(watch)))", "if (false)"),
    ),
    Mutant(
        "epoll-stale-set-kept",
        "shared_descriptors-epoll",
        Edit("src/driver/epoll/watches.c", "unlikely(!is_sound)", "false"),
    ),
    Mutant(
        "epoll-closed-descriptor-unnoticed",
        "shared_descriptors-epoll",
        Edit("src/driver/epoll/watches.c", "watch->lost = true;", ""),
    ),
    Mutant(
        "epoll-listener-keeps-the-flag",
        "shared_descriptors-epoll",
        Edit("src/driver/epoll/accept.c", "fcntl(op->fd, F_SETFL, flags);", "fcntl(op->fd, F_SETFL, flags | O_NONBLOCK);"),
    ),
    Mutant(
        "epoll-timer-not-set-again",
        "scheduled-epoll",
        Edit("src/driver/epoll/poller.c", "poller->timer_due = NEVER;", ";"),
    ),
    Mutant(
        "epoll-short-try-stands",
        "uncached-epoll",
        Edit("src/driver/epoll/read_write.c", "(result > 0 &&", "(false &&"),
    ),
    Mutant(
        "fallback-for-a-shortage",
        "drivers",
        Edit("src/pool/drivers.c", "case EOPNOTSUPP:", "case EOPNOTSUPP:\n\tcase ENOMEM:"),
    ),
]

JOBS = [
    Mutant(
        "ends-while-pinned",
        "stopped_host",
        Edit("src/job/job.h", "(JOB_PINNED | JOB_LISTING)", "JOB_LISTING"),
    ),
    Mutant(
        "nudge-outlives-its-job",
        "stopped_host",
        Edit(
            "src/pool/cancel.c",
            "home_nudge(home, job);",
            "job_unpin(job), home_nudge(home, job);",
        ),
    ),
    Mutant(
        "home-waits-for-a-hosts-lock",
        "stopped_host",
        Edit("src/os/lock.h", "lock_wait(lock, thread_is_hosts())", "lock_wait(lock, true)"),
    ),
    Mutant(
        "ringer-relies-on-a-slow-one",
        "stopped_host",
        Edit("src/os/bell.h", " && (state & (BELL_ASLEEP | BELL_WRITTEN)) != BELL_ASLEEP", ""),
    ),
    Mutant(
        "group-left-before-the-callback",
        "groups",
        Edit(
            "src/crew/complete.c",
            "done(&job->pub, result);",
            "if (group) group_count_out(group, NULL);\ndone(&job->pub, result);\nreturn NULL;",
        ),
    ),
    Mutant(
        "group-emptied-is-counted-late",
        "group_windows",
        Edit("src/job/group.c", "(next + EMPTIED) % COUNTED;", "next + 0;"),
        Edit(
            "src/job/group.c",
            "const bool wakes_job",
            "while (last && !atomic_compare_exchange_weak(&group->word, &word,\n"
            "(word & ~EMPTIED_MASK) | ((word + EMPTIED) & EMPTIED_MASK))) {}\n"
            "const bool wakes_job",
        ),
    ),
    Mutant(
        "group-destroyed-before-its-future-is-let-go",
        "group_windows",
        Edit("src/job/group.c", "-EBUSY;\n\twait_for_letting_go(group);", "-EBUSY;"),
    ),
    Mutant(
        "host-takes-the-lock-of-a-groups-io",
        "group_windows",
        Edit("src/crew/complete.c", "job_is_io(job) && thread_is_hosts()", "false"),
    ),
    Mutant(
        "nop-cancelled-with-another-member",
        "group_windows",
        Edit("src/crew/complete.c", "job_is_io(job) && thread_is_hosts()", "false"),
        Edit("src/io/progress.c", "job_or_group_is_cancelled(job)", "true"),
    ),
]

RUN_QUEUE = [
    Mutant(
        "no-search-after-announcing-sleep",
        "queue_windows",
        Edit(
            "src/tasks/loop.c",
            "const bool found = search(worker, work);",
            "const bool found = false;",
        ),
    ),
    Mutant(
        "no-summon-after-a-search",
        "queue_windows",
        Edit("src/tasks/idle.h", "run_queue_summon(&queue->crew);", ""),
    ),
    Mutant(
        "next-worker-not-woken",
        "queue_windows",
        Edit("src/tasks/take.c", "result == TOOK || !taker->is_worker", "!taker->is_worker"),
    ),
    Mutant(
        "no-summon-after-unlocking-a-queue",
        "stopped_host",
        Edit("src/crew/crew.h", "lock);\n\tcrew_summon(crew);", "lock);"),
    ),
    Mutant(
        "no-second-look-after-unmarking",
        "queue_windows",
        Edit("src/tasks/take.c", "if (lane_is_empty(&queue->lanes[number]))", "if (true)"),
    ),
    Mutant(
        "ticket-ignored",
        "order",
        Edit("src/tasks/lane.h", "job->task.ticket", "0"),
    ),
    Mutant(
        "sole-submitter-not-revoked",
        "order",
        Edit("src/tasks/stamp.h", "atomic_fetch_and(sole, ~SOLE_MASK);", "(void)sole;"),
    ),
    Mutant(
        "turn-never-ends",
        "order",
        Edit("src/tasks/loop.c", "if (!taker_has_one_lane(&worker->taker))", "if (false)"),
    ),
    Mutant(
        "slab-reference-not-taken",
        "order",
        Edit("src/tasks/take.c", "atomic_fetch_add(&lane->first->refs, 1);", ""),
    ),
    Mutant(
        "pool-freed-under-a-lanes-writer",
        "shutdown_windows",
        Edit("src/pool/life.c", "run_queue_wait_for_writers(&pool->tasks);", ""),
    ),
]

PLACES = [
    Mutant(
        "credit-outlasts-a-recount",
        "admission",
        Edit("src/crew/places.c", "&ended, (ended + 1) | 1", "&ended, ended | 1"),
        Edit("src/crew/places.c", "epoch = (ended + 1) | 1", "epoch = ended | 1"),
    ),
    Mutant(
        "credit-outlasts-a-forced-place",
        "admission",
        Edit("src/crew/places.c", "return;\n\trevoke_credit(&crew->places);", "return;"),
    ),
    Mutant(
        "no-look-at-the-epoch-after-spending",
        "queue_windows",
        Edit("src/crew/places.c", "atomic_load(&crew->places.epoch) == credit->epoch", "true"),
    ),
    Mutant(
        "refuses-on-a-spent-budget",
        "admission",
        Edit(
            "src/crew/places.c",
            "if (is_full(crew))",
            "if (crew->places.epoch % 2 || is_full(crew))",
        ),
    ),
    Mutant(
        "refuses-on-a-stale-count",
        "queue_windows",
        Edit(
            "src/crew/places.c",
            "const uint64_t taken = places_taken(crew);",
            "return places_in_use(crew) >= places_capacity(crew);\nconst uint64_t taken = 0;",
        ),
    ),
    Mutant(
        "no-recount-after-joining-the-line",
        "queue_windows",
        Edit("src/crew/line.c", "if (has_room_for_first(crew) ||", "if ("),
    ),
    Mutant(
        "no-recount-after-asking-for-room",
        "room",
        Edit("src/crew/rooms.c", "quota_room(crew, class_wanted(job)) <= 0", "true"),
    ),
    Mutant(
        "place-leaks-on-discard",
        "policies",
        Edit(
            "src/pool/policy.c",
            "return admit_with_place(",
            "return places_force(crew), admit_with_place(",
        ),
    ),
    Mutant(
        "deadlock-reported-behind-a-slow-callback",
        "room_deadlock",
        Edit("src/crew/rooms.c", "(int64_t)crew_unended(crew)", "INT64_MAX"),
    ),
]

OVERLOAD = [
    Mutant(
        "sheds-a-burst",
        "shedding",
        Edit("src/tasks/shed.c", "now - shedder->changed_at < INTERVAL * shedder->target", "false"),
    ),
    Mutant(
        "only-workers-shed",
        "shedding",
        Edit("src/tasks/shed.c", "sub_or_zero(now, longest)", "0"),
    ),
    Mutant(
        "sheds-what-tasks-submit",
        "shedding",
        Edit("src/tasks/run_queue.c", " && !arrival->from_task", ""),
    ),
    Mutant(
        "background-starves",
        "classes",
        Edit("src/tasks/classes.c", "if (background >= ONE_IN - 1)", "if (false)"),
    ),
    Mutant(
        "background-not-marked-when-the-cap-frees",
        "background",
        Edit("src/tasks/classes.c", "capped, 1);\n\tclasses_mark(queue);", "capped, 1);"),
    ),
    Mutant(
        "quota-leaks-on-discard",
        "background",
        Edit("src/crew/quota.c", "quota_return(crew, from);", "from->is.quota = QUOTA_NONE;"),
    ),
    Mutant(
        "held-back-tasks-start-workers",
        "keys",
        Edit("src/crew/roster.c", "sub_or_zero(jobs, held_back)", "jobs"),
    ),
    Mutant(
        "keys-complete-out-of-order",
        "stress-perturbed",
        Edit("src/tasks/keys.c", "store_relaxed(completing, true);", "(void)completing;"),
    ),
    Mutant(
        "sequence-lets-go-of-its-key",
        "keyed_io",
        Edit("src/io/order.c", "job->next ? key_table_replace(&flight->keys, job, job->next)", "job->next ? (key_table_join(&flight->keys, job->next), key_table_leave(&flight->keys, job))"),
    ),
    Mutant(
        "cycle-through-keys-not-found",
        "key_waits",
        Edit("src/tasks/cycles.c", "found = waits_for(wait_of(at), wait);", "found = false;"),
    ),
    Mutant(
        "cancel-not-passed-on",
        "interrupts",
        Edit("src/pool/cancel.c", "interrupt_pass_on(job);", "(void)job;"),
    ),
    Mutant(
        "missed-ticks-are-made-up",
        "scheduled",
        Edit("src/tasks/timetable.c", "time_add(last_tick,", "time_add(min_u64(last_tick, schedule->due),"),
    ),
]

FIBERS = [
    Mutant(
        "stop-not-passed-on-by-a-fiber",
        "stress",
        Edit("src/io/fiber.c", "ringpool_cancel(&awaited->pub);", "(void)awaited;"),
    ),
    Mutant(
        "errno-lost-in-a-group-wait",
        "stress",
        Edit("src/pool/watching.c", "group_end_watch(group);\n\terrno = saved;", "group_end_watch(group);\n\t(void)saved;"),
    ),
    Mutant(
        "spawned-fiber-meets-every-policy",
        "stress",
        Edit("src/pool/policy.c", "kind_of(arrival->work.job)->must_start", "false"),
    ),
    Mutant(
        "stack-returned-under-its-job",
        "stack_windows",
        Edit("src/pool/kinds.c", ".equip = spawned_equip,", ".equip = spawned_equip, .release = fiber_release,"),
        Edit("src/io/fiber.c", "stack_return(pool, container_of(job, struct fiber, job)->stack);", "(void)pool, (void)job;"),
    ),
    Mutant(
        "stack-without-a-guard",
        "fiber_stacks",
        Edit("src/io/stacks.c", "likely(stack && stack->guarded) ?", "likely(stack) ?"),
    ),
    Mutant(
        "supervisor-waits-for-a-shelf",
        "stack_windows",
        Edit("src/io/stacks.c", "if (!lock_take_or_skip(&shelf->lock))\n\t\treturn true;", "lock_take(&shelf->lock);"),
    ),
]

WATCHERS = [
    Mutant(
        "watcher-posted-without-a-ring",
        "watch_windows",
        Edit("src/io/wake.c", "bell_ring(&home->mailbox.bell);", ""),
    ),
    Mutant(
        "future-ends-under-a-new-watcher",
        "watch_windows",
        Edit("src/job/job.h", "(JOB_PINNED | JOB_LISTING)", "JOB_PINNED"),
    ),
    Mutant(
        "release-goes-by-a-waiter-that-has-left",
        "watch_windows",
        Edit("src/job/semaphore.c", "wanted) != watcher->wants", "wanted) < watcher->wants"),
    ),
    Mutant(
        "wait-list-served-only-once",
        "watch_windows",
        Edit("src/job/wait_list.c", "asked = atomic_fetch_sub(&list->asked, asked) - asked", "list->asked = asked = 0"),
    ),
    Mutant(
        "withdrawal-overtakes-its-join",
        "watch_windows",
        Edit("src/job/wait_list.c", "struct list *withdrawal = intake_take(&list->withdrawals);", "intake_drain(&list->joining, &list->watchers);"),
        Edit("src/job/wait_list.c", "race_point();\n\tintake_drain(&list->joining, &list->watchers);", "race_point();\n\tstruct list *withdrawal = intake_take(&list->withdrawals);"),
    ),
    Mutant(
        "permits-lost-to-a-late-cancel",
        "watch_windows",
        Edit("src/job/semaphore.c", "if (!watcher_is(watcher, WATCHER_CHOSEN))", "if (give_up)"),
    ),
    Mutant(
        "refused-acquire-keeps-its-semaphore",
        "stress",
        Edit("src/pool/claim.c", "if (kind_of(job)->release)", "if (job->kind == KIND_FIBER)"),
    ),
    Mutant(
        "group-empty-before-its-last-future",
        "watch_windows",
        Edit("src/job/group.c", "if (is_letting_go(group))\n\t\treturn WATCH_LOOK_AGAIN;", ""),
    ),
]

LIFE = [
    Mutant(
        "idle-before-the-waiter-is-told",
        "windows",
        Edit("src/pool/life.c", "pool_is_publishing(pool);)", "false;)"),
    ),
    Mutant(
        "failed-start-not-retried",
        "limits",
        Edit("src/pool/staffing.c", "retry_at ? retry_at : NEVER", "NEVER"),
    ),
    Mutant(
        "joins-the-line-of-a-terminated-pool",
        "shutdown_windows",
        Edit("src/crew/line.c", "!blocked->arrival->inside", "false"),
    ),
    Mutant(
        "closes-while-a-task-is-published",
        "shutdown_windows",
        Edit("src/pool/supervisor.c", "if (pool_is_publishing(pool))", "if (false)"),
        Edit(
            "src/pool/supervisor.c",
            "!pool_is_quiet(pool)",
            "!pool_is_quiet(pool) || pool_is_publishing(pool)",
        ),
    ),
]

MUTANTS = RINGS + IO + EPOLL + JOBS + RUN_QUEUE + PLACES + OVERLOAD + FIBERS + WATCHERS + LIFE
