/* The states, which cells there are, and the test that runs them. */
#include "matrix.h"

#include <stdio.h>
#include <sys/param.h>

/* The first shows which operations a kind supports. Those that it refuses get no other state. */
static const struct state states[] = {
	{"ready", .ready = true, .then = {PEER_SERVES}},
	{"ready, peer half-closed", .ready = true, .before = PEER_HALF_CLOSES},
	{"ready, peer gone", .ready = true, .before = PEER_LEAVES},
	{"ready, cancelled at once", .ready = true, .then = {CANCEL}, .races = true},
	{"ready, expiring at once", .ready = true, .then = {EXPIRY}, .races = true},
	{"not ready", .then = {PEER_SERVES}},
	{"room for a part", .before = PEER_SERVES, .then = {PEER_READS_ALL}},
	{"not ready, peer half-closed", .before = PEER_HALF_CLOSES, .then = {PEER_SERVES}},
	{"not ready, peer gone", .before = PEER_LEAVES},
	{"not ready, then peer half-closes", .then = {PEER_HALF_CLOSES, PEER_SERVES}},
	{"not ready, then peer goes", .then = {PEER_LEAVES}},
	{"not ready, then shut down", .then = {SHUT_DOWN}},
	{"not ready, then cancelled", .then = {CANCEL}},
	{"not ready, then expired", .then = {EXPIRY}},
};

#define MAX_ROWS 256

static int cells_run, cells_failed;

struct phrase cell_name(const struct cell *cell)
{
	struct phrase name;

	(void)snprintf(name.text, sizeof(name.text), "%s%s | %s%s | %s", cell->kind->name,
		       cell->nonblocking ? ", O_NONBLOCK" : "", cell->operation->name,
		       cell->variant->name, cell->state->name);
	return name;
}

static bool involves(const struct state *state, enum event event)
{
	return state->before == event || state->then[0] == event;
}

static bool kind_has(const struct kind *kind, const struct state *state)
{
	/* A file never waits. One that is not ready is near its end. */
	if (kind->traits & SEEKS)
		return state->races || (!state->before && state->then[0] == PEER_SERVES);
	if (involves(state, PEER_HALF_CLOSES))
		return kind->traits & HALF_CLOSES;
	if (involves(state, PEER_READS_ALL))
		return !(kind->traits & MESSAGES);
	if (involves(state, SHUT_DOWN))
		return kind->traits & SHUTS_DOWN;
	if (state->then[0] == PEER_LEAVES && (kind->traits & SLOW_RETRY))
		return false;
	return involves(state, PEER_LEAVES) ? kind->leave != NULL : !state->races;
}

/* Whether the cell's state, which is not the first, can make a difference to its operation. */
static bool state_matters(const struct cell *cell)
{
	const struct operation *const operation = cell->operation;
	const bool never_waits =
		(operation->traits & MSG_FLAGS) && (cell->variant->flags & MSG_DONTWAIT);

	if (operation->needs && !(operation->needs & cell->kind->meets))
		return false;
	/* How much one transfer moves is up to the kernel. A Unix socket takes a whole pipeful. */
	if (involves(cell->state, PEER_READS_ALL))
		return operation->needs == ROOM && cell->variant->waitall &&
		       !((operation->traits & SPLICES) && (cell->kind->traits & UNIX));
	if (cell->state->ready || (cell->kind->traits & SEEKS))
		return true;
	if (never_waits && cell->state->then[0] != NO_EVENT && cell->state->then[0] != PEER_SERVES)
		return false;
	return operation->needs & cell->kind->withholds;
}

static void report(const struct cell *cell, const char *fault)
{
	(void)fprintf(stderr, "%s: %s\n", cell_name(cell).text, fault);
	cells_failed++;
}

/* A fault of the whole pool is traced by running each cell alone. */
static void run_and_report(struct ringpool *pool, struct cell *cells, int count)
{
	const char *const shared = batch_run(pool, cells, count);
	bool traced = false;

	for (struct cell *cell = cells; cell < cells + count; cell++) {
		const char *const own = shared ? batch_run(pool, cell, 1) : NULL;

		if (own || *cell->fault)
			report(cell, own ? own : cell->fault);
		traced |= own != NULL;
	}
	if (shared && !traced) {
		(void)fprintf(stderr, "%s | all together | %s: %s\n", cells->kind->name,
			      cells->state->name, shared);
		cells_failed++;
	}
	cells_run += count;
}

/* What a cell is without its kind and state. */
struct row {
	const struct operation *operation;
	const struct variant *variant;
	bool nonblocking, refused;
};

static int list_rows(struct row rows[MAX_ROWS])
{
	int count = 0;

	for (const struct operation *operation = operations; operation->name; operation++) {
		for (const struct variant *variant = operation->variants; variant->name;
		     variant++) {
			require(count + 2 <= MAX_ROWS);
			rows[count++] = (struct row){operation, variant, .nonblocking = false};
			rows[count++] = (struct row){operation, variant, .nonblocking = true};
		}
	}
	return count;
}

static void run_state(struct ringpool *pool, const struct kind *kind, const struct state *state,
		      struct row *rows, int row_count)
{
	static struct cell cells[MAX_ROWS];
	int count = 0;

	for (const struct row *row = rows; row < rows + row_count; row++) {
		cells[count] = (struct cell){kind, row->operation, row->variant, state,
					     .nonblocking = row->nonblocking};
		count += state == states || (!row->refused && state_matters(&cells[count]));
	}
	for (int first = 0; first < count; first += BATCH_SIZE)
		run_and_report(pool, cells + first, MIN(count - first, BATCH_SIZE));
	for (int i = 0; state == states && i < count; i++)
		rows[i].refused = cells[i].plain.result < 0 && cells[i].plain.result != -EINTR &&
				  !cells[i].plain.transferred;
}

static bool machine_has(const struct kind *kind)
{
	struct fixture fixture = {kind, .near = -1, .far = -1};
	const bool has = kind->open(&fixture);

	fixture_close(&fixture);
	return has;
}

TEST_EACH(a_job_does_what_its_system_call_does, index, KINDS)
{
	const struct kind *const kind = &kinds[index];
	const int descriptors = open_descriptors();
	const uint64_t start = now_ns();
	struct row rows[MAX_ROWS];
	const int row_count = list_rows(rows);

	if (!machine_has(kind)) {
		(void)fprintf(stderr, "%s: left out, since this machine has none\n", kind->name);
		return;
	}

	struct ringpool *const pool = pool_from(homes_options(1));

	for (const struct state *state = states; state < states + LENGTH(states); state++)
		if (kind_has(kind, state))
			run_state(pool, kind, state, rows, row_count);
	callers_stop();
	pool_finish(pool);
	(void)fprintf(stderr, "%s: %d cells in %" PRIu64 " ms\n", kind->name, cells_run,
		      (now_ns() - start) / RINGPOOL_MS(1));
	if (cells_failed)
		fail_at(__FILE__, __LINE__, "%s: %d cells failed, which are listed above",
			kind->name, cells_failed);
	require_eq(open_descriptors(), descriptors);
}
