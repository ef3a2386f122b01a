"""Plausible bugs, each as one replacement in one source file."""

from typing import NamedTuple


class Mutant(NamedTuple):
    name: str
    path: str
    right: str
    wrong: str


MUTANTS = [
    Mutant(
        "no-recheck-before-sleep",
        "src/driver/ring.c",
        "if (unless && atomic_load(unless))",
        "if (unless && false)",
    ),
    Mutant(
        "bell-not-rearmed",
        "src/driver/ring.c",
        "ring->bell_armed = completion->more;",
        "ring->bell_armed = true;",
    ),
    Mutant(
        "stream-not-rearmed",
        "src/io/stream.c",
        "if (!completion->more)\n",
        "if (!completion->more && result <= 0)\n",
    ),
    Mutant(
        "retires-with-mail",
        "src/job/mailbox.c",
        "may_leave = list_is_empty(&mailbox->jobs);",
        "may_leave = true;",
    ),
    Mutant(
        "next-worker-not-woken",
        "src/crew/take.c",
        "\t\tif (queue_gather(&crew->queue))\n\t\t\tcrew_summon(crew);\n\t\treturn VERDICT_WORK;",
        "\t\treturn VERDICT_WORK;",
    ),
    Mutant(
        "no-recount-after-asking-for-room",
        "src/crew/admission.c",
        "\tatomic_store(&crew->room_wanted, true);\n\tcrew_share_room(crew);",
        "\tatomic_store(&crew->room_wanted, true);",
    ),
    Mutant(
        "refuses-on-a-stale-count",
        "src/crew/admission.c",
        "return crew_count_places(crew) < crew->capacity;",
        "return crew_places_at_most(crew) < crew->capacity;",
    ),
    Mutant(
        "zero-copy-buffer-released-early",
        "src/io/request.c",
        "job->is.lingers = completion->more;",
        "if (completion->notice)\n\t\treturn;",
    ),
    Mutant(
        "ends-while-pinned",
        "src/crew/complete.c",
        "job_mark(job, JOB_ENDED);",
        "atomic_fetch_or(&job->state, JOB_ENDED);",
    ),
    Mutant(
        "nudge-outlives-its-job",
        "src/crew/complete.c",
        "if (unlikely(job->is.nudged))",
        "if (false)",
    ),
    Mutant(
        "timer-outlives-its-job",
        "src/io/request.c",
        "\twheel_set(&flight->timers, &job->timer, NEVER);\n",
        "",
    ),
    Mutant(
        "cancel-beats-a-result",
        "src/io/request.c",
        "if (likely(retry == RETRY_NEVER))",
        "if (likely(retry == RETRY_NEVER && (!job->is.stop || op_is(&job->op, OP_MOVES))))",
    ),
    Mutant(
        "group-left-before-the-callback",
        "src/job/group.c",
        "\tgroup->callbacks++;\n\tlock_release(&group->lock);\n}\n\n"
        "void group_end_callback(struct ringpool_group *group)\n{\n"
        "\tlock_take(&group->lock);\n\tgroup->callbacks--;\n\tunlock_after_leaving(group);",
        "\tunlock_after_leaving(group);\n}\n\n"
        "void group_end_callback(struct ringpool_group *group)\n{\n\t(void)group;",
    ),
    Mutant(
        "place-leaks-on-discard",
        "src/pool/policy.c",
        "\t\tadd_alone(&crew->door.places, -1);\n",
        "",
    ),
    Mutant(
        "idle-before-the-waiter-is-told",
        "src/pool/life.c",
        "crew_count(&pool->tasks, COUNT_PUBLISHING) || crew_count(&pool->io, COUNT_PUBLISHING);)",
        "false;)",
    ),
    Mutant(
        "failed-start-not-retried",
        "src/pool/supervisor.c",
        "retry_at = crew->retry_at ? crew->retry_at : NEVER;",
        "retry_at = NEVER;",
    ),
    Mutant(
        "bell-closed-before-its-strike",
        "src/os/bell.c",
        "while (bell->claims) {",
        "while (false) {",
    ),
    Mutant(
        "bell-leaks-when-the-ring-fails",
        "src/driver/ring.c",
        "\t\tif (err)\n\t\t\tbell_close(bell);\n",
        "",
    ),
]
