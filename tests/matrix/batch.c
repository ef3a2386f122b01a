/* Takes the cells of one kind and state through its steps together, so that they share each wait.
 */
#include "matrix.h"

#include <fcntl.h>

#define HOME 1

struct batch {
	struct ringpool *pool;
	struct cell *cells, *end;
	const char *fault;
};

#define for_each_cell(cell, batch) \
	for (struct cell * (cell) = (batch)->cells; (cell) < (batch)->end; (cell)++)

/* Pauses, or returns false if it is time to give up. */
static bool keep_trying(uint64_t start)
{
	/* After the first time the test has failed, and only has to list the rest in time. */
	static bool gave_up;

	if (now_ns() - start > hang_ns() / (gave_up ? 50 : 2)) {
		gave_up = true;
		return false;
	}
	pause_ns(RINGPOOL_MS(0.1));
	return true;
}

static bool has_ended(struct cell *cell)
{
	return ringpool_wait(&cell->job, 0) == 0;
}

static void open_side(struct cell *cell, struct side *side, unsigned differences, enum event before)
{
	const struct kind *const kind = cell->kind;

	*side = (struct side){.cell = cell, .differences = differences};
	side->fixture = (struct fixture){kind, cell->operation->needs & kind->meets, .near = -1,
					 .far = -1, .address_len = sizeof(sa_family_t)};
	require(kind->open(&side->fixture));
	fixture_prepare(&side->fixture, cell->state->ready, before);
	if (cell->nonblocking && !(differences & WAITS_ANYWAY))
		set_nonblocking(side->fixture.near, true);
	side_open_arguments(side);
	for (int place = 0; place < PLACES; place++)
		side->remains[place].end = -EAGAIN;
}

static void close_side(struct side *side)
{
	side_close_arguments(side);
	fixture_close(&side->fixture);
}

static void submit(struct batch *batch, struct cell *cell, uint64_t timeout_ns)
{
	cell->job = (struct ringpool_job){
		.data = &cell->pooled,
		.flags = cell->variant->waitall ? RINGPOOL_WAITALL : 0,
		.timeout_ns = timeout_ns,
	};
	cell->operation->prep(&cell->job, &cell->pooled);
	require_eq(ringpool_submit_to(batch->pool, HOME, &cell->job, NULL), 0);
}

static void ask_caller(struct batch *batch, struct cell *cell)
{
	cell->caller = caller_ask((int)(cell - batch->cells), &cell->plain);
}

static void await_caller(const struct cell *cell)
{
	AWAIT(caller_returned(cell->caller) || caller_waits(cell->caller));
}

static bool in_step(struct cell *cell)
{
	if (caller_returned(cell->caller))
		return has_ended(cell);
	return !has_ended(cell) && cell->plain.delivered == cell->pooled.delivered;
}

/* Lets each job catch up with its call. Returns how many still wait. */
static int await_jobs(struct batch *batch)
{
	int waiting = 0;

	for_each_cell (cell, batch)
		await_caller(cell);

	const uint64_t start = now_ns();

	for_each_cell (cell, batch) {
		while (!*cell->fault && !in_step(cell) && keep_trying(start))
			continue;
		if (in_step(cell))
			waiting += !has_ended(cell);
		else if (caller_returned(cell->caller))
			cell_fault(cell, "the call gives %s, but the job waits",
				   result_text(cell->plain.result).text);
		else if (has_ended(cell))
			cell_fault(cell, "the call waits, but the job gives %s",
				   result_text(cell->job.result).text);
		else
			cell_fault(cell, "the calls deliver %u, but the stream %u",
				   cell->plain.delivered, cell->pooled.delivered);
	}
	return waiting;
}

static bool home_answers(struct ringpool *pool)
{
	/* Static, since it stays live for as long as the home is stuck. */
	static struct ringpool_job nop;
	const uint64_t start = now_ns();

	ringpool_prep_nop(&nop);

	const int error = ringpool_submit_to(pool, HOME, &nop, NULL);

	require(error == 0 || error == -EBUSY);
	while (ringpool_wait(&nop, RINGPOOL_MS(10)) != 0)
		if (!keep_trying(start))
			return false;
	return true;
}

/* When the pool has come to rest, its jobs have also done all that they can for now. */
static void check_waiting(struct batch *batch)
{
	const int waiting = await_jobs(batch);
	int threads_allowed = 0;

	if (!waiting || batch->fault)
		return;
	if (!home_answers(batch->pool)) {
		batch->fault = "the home does not answer while the job waits";
		return;
	}
	for_each_cell (cell, batch)
		if ((cell->plain.differences & TAKES_A_THREAD) && !has_ended(cell))
			threads_allowed += 2; /* the helper, and the kernel thread of its ring */

	const uint64_t start = now_ns();

	do
		batch->fault = watch_threads(waiting, threads_allowed);
	while (batch->fault && keep_trying(start));
	await_jobs(batch);
}

static void apply(struct batch *batch, enum event event)
{
	struct {
		bool notices;
		unsigned returns;
	} before[BATCH_SIZE] = {0}, *next = before;

	for_each_cell (cell, batch) {
		if (!caller_returned(cell->caller)) {
			next->returns = cell->plain.returns;
			next->notices = fixture_apply(&cell->plain.fixture, event);
			fixture_apply(&cell->pooled.fixture, event);
		}
		next++;
	}
	next = before;
	for_each_cell (cell, batch) {
		AWAIT(!next->notices || cell->plain.returns != next->returns ||
		      caller_returned(cell->caller));
		next++;
	}
}

static void read_all_at_peers(struct batch *batch)
{
	const uint64_t start = now_ns();
	bool again;

	do {
		again = false;
		for_each_cell (cell, batch) {
			drain_peer(&cell->plain);
			drain_peer(&cell->pooled);
			again |= !caller_returned(cell->caller) || !has_ended(cell);
		}
	} while (again && keep_trying(start));
}

static void interrupt_callers(struct batch *batch)
{
	const uint64_t start = now_ns();

	for (bool again = true; again;) {
		again = false;
		for_each_cell (cell, batch) {
			if (caller_waits(cell->caller))
				caller_interrupt(cell->caller);
			again |= !caller_returned(cell->caller);
		}
		if (again)
			await_again(start, "the calls returned", __FILE__, __LINE__);
	}
}

/* A job that does not end would touch the next batch's memory, so its peer has to set it free. */
static void await_ends(struct batch *batch)
{
	const uint64_t start = now_ns();
	bool stuck = false;

	for_each_cell (cell, batch) {
		while (!has_ended(cell) && keep_trying(start))
			continue;
		if (!has_ended(cell)) {
			cell_fault(cell, "the job outlasts its cancel or timeout");
			stuck = true;
		}
	}
	if (!stuck)
		return;
	for_each_cell (cell, batch)
		if (!has_ended(cell) && cell->kind->leave && cell->pooled.fixture.far >= 0)
			cell->kind->leave(&cell->pooled.fixture);
	for_each_cell (cell, batch)
		if (ringpool_wait(&cell->job, hang_ns()) != 0)
			fail_at(__FILE__, __LINE__, "%s: the job never ends", cell_name(cell).text);
}

/*
 * A job that expires before its first attempt does nothing, whereas an interrupted connect has sent
 * its SYN. So if the home was too slow to begin them all, they start afresh with more time.
 */
static void submit_to_expire(struct batch *batch)
{
	for (uint64_t timeout_ns = RINGPOOL_MS(5);; timeout_ns *= 2) {
		const uint64_t start = now_ns();

		for_each_cell (cell, batch)
			if (cell->expires)
				submit(batch, cell, timeout_ns);
		if (!home_answers(batch->pool) || now_ns() - start < timeout_ns)
			return;
		await_ends(batch);
		for_each_cell (cell, batch) {
			if (cell->expires) {
				close_side(&cell->pooled);
				open_side(cell, &cell->pooled, 0, cell->state->before);
			}
		}
	}
}

static void run_in_step(struct batch *batch, const struct state *state)
{
	const bool expires = state->then[0] == EXPIRY;

	for_each_cell (cell, batch)
		ask_caller(batch, cell);
	for_each_cell (cell, batch)
		await_caller(cell);
	for_each_cell (cell, batch) {
		cell->expires = expires && !caller_returned(cell->caller);
		if (!cell->expires)
			submit(batch, cell, 0);
	}
	if (expires) {
		submit_to_expire(batch);
	} else {
		check_waiting(batch);
		for (int i = 0; i < LENGTH(state->then); i++) {
			if (state->then[i] == NO_EVENT || state->then[i] == CANCEL)
				break;
			if (state->then[i] == PEER_READS_ALL)
				read_all_at_peers(batch);
			else
				apply(batch, state->then[i]);
			check_waiting(batch);
		}
		for_each_cell (cell, batch)
			ringpool_cancel(&cell->job);
	}
	interrupt_callers(batch);
	await_ends(batch);
}

/* If the job lost the race it must have done nothing, so the call is made only if it won. */
static void run_racing(struct batch *batch, const struct state *state)
{
	for_each_cell (cell, batch) {
		submit(batch, cell, state->then[0] == EXPIRY ? RINGPOOL_MS(0.05) : 0);
		if (state->then[0] == CANCEL)
			ringpool_cancel(&cell->job);
	}
	await_ends(batch);
	for_each_cell (cell, batch) {
		const bool ran = cell->job.outcome == RINGPOOL_RAN || cell->job.transferred;

		cell->plain.result = ran ? call_plainly(&cell->plain) : -EINTR;
	}
}

/* A job that did not do as the call that waited may do as a call that comes after the event. */
static void call_late(struct batch *batch)
{
	for_each_cell (cell, batch) {
		if (!(cell->plain.differences & CALLS_LATE) || cell->plain.result == -EINTR ||
		    cell->plain.result == cell->job.result || *cell->fault)
			continue;
		close_side(&cell->plain);
		open_side(cell, &cell->plain, differences_of(cell), cell->state->then[0]);
		ask_caller(batch, cell);
		AWAIT(caller_returned(cell->caller));
	}
}

const char *batch_run(struct ringpool *pool, struct cell *cells, int count)
{
	struct batch batch = {pool, cells, cells + count, NULL};

	callers_start(count);
	for_each_cell (cell, &batch) {
		*cell->fault = '\0';
		open_side(cell, &cell->plain, differences_of(cell), cell->state->before);
		open_side(cell, &cell->pooled, 0, cell->state->before);
	}
	if (cells->state->races)
		run_racing(&batch, cells->state);
	else
		run_in_step(&batch, cells->state);
	call_late(&batch);
	for_each_cell (cell, &batch)
		compare_results(cell);

	/* Some of what a call did may still be on its way. */
	const uint64_t start = now_ns();

	for_each_cell (cell, &batch) {
		while (!*cell->fault && !compare_remains(cell, false))
			if (!keep_trying(start))
				compare_remains(cell, true);
		close_side(&cell->plain);
		close_side(&cell->pooled);
	}
	return batch.fault;
}
