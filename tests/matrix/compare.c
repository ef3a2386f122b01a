/* Whether the two sides of a cell ended alike. */
#include "matrix.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>

struct phrase result_text(int64_t result)
{
	struct phrase phrase;

	if (result < 0)
		(void)snprintf(phrase.text, sizeof(phrase.text), "%" PRId64 " (%s)", result,
			       strerror((int)-result));
	else
		(void)snprintf(phrase.text, sizeof(phrase.text), "%" PRId64, result);
	return phrase;
}

void cell_fault(struct cell *cell, const char *format, ...)
{
	va_list args;

	if (*cell->fault)
		return;
	va_start(args, format);
	(void)vsnprintf(cell->fault, sizeof(cell->fault), format, args);
	va_end(args);
}

static void compare(struct cell *cell, const char *what, int64_t plain, int64_t pooled)
{
	if (plain != pooled)
		cell_fault(cell, "%s: %s after the call, but %s after the job", what,
			   result_text(plain).text, result_text(pooled).text);
}

#define COMPARE(cell, what, field) \
	compare(cell, what, (int64_t)(cell)->plain.field, (int64_t)(cell)->pooled.field)

/* A peer that goes wakes the waiters before it is done, so the plain call has several answers. */
static int64_t after_hang_up(const struct side *side)
{
	const unsigned traits = side->cell->operation->traits;

	if ((traits & POLLS) && side->result > 0 && (side->result & (POLLHUP | POLLERR)))
		return POLLHUP;
	if (!(side->cell->kind->traits & TERMINAL))
		return side->result;
	if ((side->result == 0 && (side->fixture.needs & INPUT)) ||
	    (side->result == -EINVAL && (traits & SPLICES)))
		return -EIO;
	return side->result;
}

/* Numbers of descriptors differ, and a closed one may be another's by now. */
static void take_stock(struct side *side)
{
	const unsigned traits = side->cell->operation->traits;

	if ((traits & OPENS) && side->result >= 0) {
		side->accepted[side->accepted_count++] = (int)side->result;
		side->result = 0;
	}
	if ((traits & CLOSES) && side->result == 0)
		side->fixture.near = -1;
	if (side->cell->state->then[0] == PEER_LEAVES)
		side->result = after_hang_up(side);
}

/* A signal is to a call what a cancel or a timeout is to a job. */
static void compare_outcome(struct cell *cell)
{
	enum ringpool_outcome outcome = RINGPOOL_RAN;
	int64_t result = cell->plain.result;

	if (result == -EINTR) {
		outcome = cell->state->then[0] == EXPIRY ? RINGPOOL_EXPIRED : RINGPOOL_CANCELLED;
		result = outcome == RINGPOOL_EXPIRED ? -ETIMEDOUT : -ECANCELED;
	}
	compare(cell, "the result", result, cell->pooled.result);
	compare(cell, "the outcome", outcome, cell->job.outcome);
	compare(cell, "transferred", (int64_t)cell->plain.transferred,
		(int64_t)cell->job.transferred);
}

static void compare_outputs(struct cell *cell)
{
	const struct side *const plain = &cell->plain, *const pooled = &cell->pooled;

	if (memcmp(plain->buffer, pooled->buffer, 2 * unit_of(cell)) != 0)
		cell_fault(cell, "the buffers differ");
	COMPARE(cell, "the items' length", items.len);
	COMPARE(cell, "the items' hash", items.hash);
	COMPARE(cell, "connections", accepted_count);
	for (int i = 0; i < plain->accepted_count && !*cell->fault; i++) {
		compare(cell, "F_GETFD of a connection", fcntl(plain->accepted[i], F_GETFD),
			fcntl(pooled->accepted[i], F_GETFD));
		compare(cell, "F_GETFL of a connection", fcntl(plain->accepted[i], F_GETFL),
			fcntl(pooled->accepted[i], F_GETFL));
	}
	if (plain->result < 0)
		return;
	COMPARE(cell, "msg_flags", message.msg_flags);
	COMPARE(cell, "msg_namelen", message.msg_namelen);
	COMPARE(cell, "the address's length", from_len);
	COMPARE(cell, "the address's family", from.ss_family);
	COMPARE(cell, "stx_mask", status.stx_mask);
	COMPARE(cell, "stx_mode", status.stx_mode);
	COMPARE(cell, "stx_size", status.stx_size);
}

void compare_results(struct cell *cell)
{
	cell->pooled.result = cell->job.result;
	take_stock(&cell->plain);
	take_stock(&cell->pooled);
	compare_outcome(cell);
	compare_outputs(cell);

	const int plain = cell->plain.fixture.near, pooled = cell->pooled.fixture.near;

	if (*cell->fault || plain < 0)
		return;
	compare(cell, "the position", lseek(plain, 0, SEEK_CUR), lseek(pooled, 0, SEEK_CUR));
	compare(cell, "F_GETFL", fcntl(plain, F_GETFL) | (cell->nonblocking ? O_NONBLOCK : 0),
		fcntl(pooled, F_GETFL));
}

/* Of a listener it takes connections, each as one byte. */
static ssize_t take_some(int fd, bool listens, char *bytes, size_t size)
{
	if (!listens)
		return read(fd, bytes, size);

	const int connection = accept4(fd, NULL, NULL, SOCK_CLOEXEC);

	if (connection < 0)
		return -1;
	close(connection);
	bytes[0] = 'c';
	return 1;
}

static void drain(struct remains *remains, int fd, bool listens, bool has_filler)
{
	static char bytes[32 * 1024];
	ssize_t len;

	if (fd < 0 || remains->end != -EAGAIN)
		return;
	set_nonblocking(fd, true);
	while ((len = take_some(fd, listens, bytes, sizeof(bytes))) > 0) {
		const char *const zero = has_filler ? memrchr(bytes, 0, (size_t)len) : NULL;
		const char *const first = zero ? zero + 1 : bytes;

		digest_add(&remains->bytes, first, (size_t)(bytes + len - first));
	}
	remains->end = len < 0 ? -errno : 0;
}

void drain_peer(struct side *side)
{
	const struct fixture *const fixture = &side->fixture;

	drain(&side->remains[FAR], fixture->far, fixture->kind->meets == SERVER, fixture->filler);
}

static void drain_side(struct side *side)
{
	const struct fixture *const fixture = &side->fixture;
	const struct kind *const kind = fixture->kind;

	if (!(kind->traits & SEEKS))
		drain(&side->remains[NEAR], fixture->near, kind->meets == CLIENT, false);
	drain_peer(side);
	drain(&side->remains[SPLICED], side->pipe.near, false, false);
}

bool compare_remains(struct cell *cell, bool last)
{
	static const char *const places[PLACES] = {
		[NEAR] = "the descriptor",
		[FAR] = "the peer or file",
		[SPLICED] = "the splice's pipe",
	};

	drain_side(&cell->plain);
	drain_side(&cell->pooled);
	for (int i = 0; i < PLACES; i++) {
		const struct remains plain = cell->plain.remains[i],
				     pooled = cell->pooled.remains[i];

		if (plain.bytes.len == pooled.bytes.len && plain.bytes.hash == pooled.bytes.hash &&
		    plain.end == pooled.end)
			continue;
		if (last)
			cell_fault(cell,
				   "%s has %zu bytes (hash %x) and then %s after the call, "
				   "but %zu (hash %x) and then %s after the job",
				   places[i], plain.bytes.len, plain.bytes.hash,
				   result_text(plain.end).text, pooled.bytes.len, pooled.bytes.hash,
				   result_text(pooled.end).text);
		return false;
	}
	return true;
}
