/* src/job/queue.[ch]: a queue of jobs, which are all alike and so only counted. */

typedef job_queue {
	byte intake;
	byte lock;
	bool has_linked;
	byte linked
}

#define job_queue_push(queue) queue.intake++

/* The opposite of job_queue_is_empty(). */
inline job_queue_has_jobs(queue, result)
{
	if
	:: atomic { queue.intake -> result = true }
	:: else -> result = queue.has_linked
	fi
}

inline job_queue_gather(queue)
{
	if
	:: queue.intake ->
#ifndef NO_EARLY_HAS_LINKED
		queue.has_linked = true;
#endif
		atomic { queue.linked = queue.linked + queue.intake; queue.intake = 0 }
#ifdef NO_EARLY_HAS_LINKED
		queue.has_linked = true
#endif
	:: else
	fi
}

inline job_queue_unlink(queue)
{
	atomic { queue.linked--; queue.has_linked = queue.linked > 0 }
}
