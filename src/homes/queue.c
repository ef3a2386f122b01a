#include "homes/queue.h"

#include "crew/admission.h"
#include "homes/choose.h"

/* For each time that the lock is taken. */
#define TAKE_BATCH 256

ALWAYS_INLINE bool io_queue_has_jobs(const struct crew *io)
{
	return !job_queue_is_empty(&io_crew_of(io)->queue);
}

bool io_queue_offers_work(const void *io)
{
	return io_queue_has_jobs(io) && !lock_is_hosts(&io_crew_of(io)->queue.lock);
}

/* The lowest home that sleeps and has room, so that the others reach their idle timeout.
 *
 * Push, then look at the bells. Pairs with announce-then-look in driver_sleep(): a worker that is
 * awake here will see the queue before it sleeps. One that is rung stays the choice until it has
 * woken. */
static void find_home(struct crew *io)
{
	race_point();
	crew_for_each_seat (home, io) {
		if (bell_is_asleep(&home->mailbox.bell) && home_room(home) > 0) {
			bell_ring(&home->mailbox.bell);
			return;
		}
	}
	if (atomic_load(&io->roster.staffed) < atomic_load(&io->seats) || roster_extra(&io->roster))
		roster_grow(io);
}

void io_queue_summon(struct crew *io)
{
	if (io_queue_has_jobs(io))
		find_home(io);
}

int io_queue_push(struct crew *io, const struct arrival *arrival)
{
	struct job *const job = arrival->work.job;

	/* Urgent IO must not wait for the homes to have room, nor for a worker to start. */
	if (job->is.roams || job_class(job) == CLASS_URGENT) {
		home_accept(least_loaded_home(io, job_class(job) == CLASS_URGENT), job);
	} else {
		crew_accept_into(io, &io_crew_of(io)->queue, job);
		find_home(io);
	}
	return 0;
}

/* The job has its home before it leaves the queue, so a cancel finds it in one or the other. */
static int64_t take_batch(struct seat *home, int64_t most, struct list *jobs)
{
	struct job_queue *const queue = &io_crew_of(home->crew)->queue;
	int64_t taken = 0;

	job_queue_gather(queue);
	for (struct job *job; taken < most && (job = job_queue_first(queue)); taken++) {
		job_set_home(job, home);
		job_queue_unlink(queue, job);
		job->is.holds = HOLDS_PLACE_AT_HOME;
		list_append(jobs, &job->link);
	}
	atomic_fetch_add(&home->load, taken);
	return taken;
}

bool io_queue_take(struct seat *home, struct list *jobs)
{
	struct crew *const io = home->crew;
	struct job_queue *const queue = &io_crew_of(io)->queue;
	int64_t taken = TAKE_BATCH;

	for (int64_t room = home_room(home); room > 0 && taken == TAKE_BATCH; room -= taken) {
		if (!lock_take_or_skip(&queue->lock))
			return false;
		taken = take_batch(home, room < TAKE_BATCH ? room : TAKE_BATCH, jobs);
		lock_release(&queue->lock);
	}
	io_queue_summon(io);
	roster_settle_extra(io);
	return true;
}

int io_queue_evict(struct crew *io, const struct arrival *arrival, struct work *oldest)
{
	struct job_queue *const queue = &io_crew_of(io)->queue;

	(void)arrival;
	if (!lock_take_or_skip(&queue->lock))
		return -ENOENT;
	job_queue_gather(queue);

	struct job *const job = job_queue_first(queue);

	if (job)
		job_queue_unlink(queue, job);
	crew_unlock_queue(io, queue);
	oldest->job = job;
	return job ? 0 : -ENOENT;
}

struct job_queue *io_queue_next_list(struct crew *io, struct job_queue *list)
{
	return list ? NULL : &io_crew_of(io)->queue;
}
