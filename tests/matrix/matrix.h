/*
 * Every operation, on every kind of descriptor, blocking or not, in every state.
 *
 * One such combination is a cell. It has two sides with identical fixtures: a thread makes the
 * plain system call on one, and the job runs on the other. The two must wait at the same steps and
 * end alike, but for the differences that the headers state. No table holds expected results, so
 * the suite follows whichever kernel it runs on.
 */
#ifndef MATRIX_H
#define MATRIX_H

#include "harness.h"

#include <sys/stat.h>

/* What an operation may have to wait for. */
enum need {
	INPUT = 1 << 0,
	ROOM = 1 << 1,
	CLIENT = 1 << 2,
	SERVER = 1 << 3,
};

/* ---- Kinds of descriptor: descriptors.c ---- */

/* A transfer asks for two units. A file's is the larger, to suit O_DIRECT. */
enum {
	FILE_UNIT = 4096,
	WIRE_UNIT = 48,
	LARGE_UNIT = 24 * 1024, /* more than a fixture has room for */
};

struct cell;

struct fixture {
	const struct kind *kind;
	unsigned needs; /* those of the operation that the kind can meet */
	int near;       /* what the operation is given */
	int far;        /* the peer; of a file, a second opening */
	int extras[4], extra_count;
	struct sockaddr_storage address; /* where to connect or send */
	socklen_t address_len;
	size_t filler; /* how many zeros take up the room */
	bool half_closed;
};

enum trait {
	SEEKS = 1 << 0,
	PIPE = 1 << 1,
	SOCKET = 1 << 2,
	MESSAGES = 1 << 3,
	UNIX = 1 << 4,
	TERMINAL = 1 << 5,
	LAGS = 1 << 6,      /* what the peer does may arrive after its call has returned */
	ADDRESSED = 1 << 7, /* not connected: a message names its receiver */
	HALF_CLOSES = 1 << 8,
	SHUTS_DOWN = 1 << 9,
	SLOW_RETRY = 1 << 10, /* a wait ends only at a retransmission, a second later */
};

struct kind {
	const char *name;
	unsigned traits;
	unsigned meets, withholds; /* needs: those that it can meet, and can leave waiting */
	/* Makes one that is not ready for input. False if this machine has none. */
	bool (*open)(struct fixture *);
	void (*fill)(struct fixture *);    /* takes away all room */
	void (*relieve)(struct fixture *); /* gives it back */
	void (*leave)(struct fixture *);   /* the peer goes; NULL if there is none */
};

#define KINDS 17
extern const struct kind kinds[KINDS];

/* ---- What is done to a fixture: fixtures.c ---- */

/* Bytes in brief. */
struct digest {
	size_t len;
	uint32_t hash;
};

void digest_add(struct digest *digest, const void *bytes, size_t len);

/* Bytes to transfer. None is zero, which tells them from filler. */
const char *payload(void);

size_t unit_of(const struct cell *cell);
void set_nonblocking(int fd, bool nonblocking);

/* Has the fixture close `fd` in the end. */
int fixture_keep(struct fixture *fixture, int fd);
void fixture_connect(struct fixture *fixture);

enum event {
	NO_EVENT,
	PEER_SERVES,    /* sends, makes room, connects or accepts */
	PEER_READS_ALL, /* for as long as the transfer lasts */
	PEER_HALF_CLOSES,
	PEER_LEAVES,
	SHUT_DOWN, /* the descriptor itself */
	CANCEL,
	EXPIRY,
};

/* Makes it ready, with half the input that a transfer asks for, or else not ready. */
void fixture_prepare(struct fixture *fixture, bool ready, enum event event);

/* Returns true if a call that waits is sure to notice, sooner or later. */
bool fixture_apply(struct fixture *fixture, enum event event);
void fixture_close(struct fixture *fixture);

/* ---- Operations: operations.c ---- */

struct variant {
	const char *name;
	bool at_offset, waitall;
	int flags; /* MSG_ flags, poll's events or shutdown's `how` */
};

/* What was left to read from a descriptor, and how that ended. */
struct remains {
	struct digest bytes;
	int end; /* -EAGAIN, 0 at end of file, or an error */
};

enum place {
	NEAR,
	FAR,
	SPLICED,
	PLACES
};

#define MAX_ACCEPTED 4

struct side {
	const struct cell *cell;
	struct fixture fixture;
	unsigned differences; /* for the plain call to imitate; 0 on the job's side */

	/* arguments */
	char *buffer;
	struct iovec parts[2];
	struct msghdr message;
	struct sockaddr_storage from;
	socklen_t from_len;
	struct statx status;
	struct pair pipe; /* a splice's other end */

	/* what came of it */
	int64_t result;
	uint64_t transferred;
	struct digest items;   /* of a stream */
	atomic_uint delivered; /* its bytes, messages or connections so far */
	atomic_uint returns;   /* of system calls */
	int accepted[MAX_ACCEPTED], accepted_count;
	struct remains remains[PLACES];
};

enum operation_trait {
	MOVES = 1 << 0, /* its result is a number of bytes */
	MSG_FLAGS = 1 << 1,
	SPLICES = 1 << 2,
	STREAM = 1 << 3,
	DATAGRAMS = 1 << 4,
	OPENS = 1 << 5, /* its result is a descriptor */
	CLOSES = 1 << 6,
	POLLS = 1 << 7,
};

struct operation {
	const char *name;
	unsigned needs, traits;
	/* The system call, when `side->transferred` bytes are done. Returns -1 and sets errno. */
	int64_t (*call)(struct side *side);
	void (*prep)(struct ringpool_job *job, struct side *side);
	const struct variant *variants; /* up to one without a name */
};

/* Up to one without a name. */
extern const struct operation operations[];

void side_open_arguments(struct side *side);
void side_close_arguments(struct side *side);

/* ---- States and cells: cells.c ---- */

struct state {
	const char *name;
	bool ready;
	enum event before;
	enum event then[2]; /* each only for a call that still waits; after them it is cancelled */
	bool races;         /* then[0] comes at once, so the job may run or not */
};

struct cell {
	const struct kind *kind;
	const struct operation *operation;
	const struct variant *variant;
	const struct state *state;
	bool nonblocking;

	struct side plain, pooled;
	struct ringpool_job job;
	struct caller *caller;
	bool expires;    /* its call waits, so its job gets a timeout */
	char fault[256]; /* the first that was found */
};

struct phrase {
	char text[160];
};

struct phrase cell_name(const struct cell *cell);

/* ---- What the headers say is different: differences.c ---- */

enum difference {
	WAITS_ANYWAY = 1 << 0,
	IGNORES_OFFSET = 1 << 1,
	CLOSE_ON_EXEC = 1 << 2,
	REPEATS = 1 << 3,
	PEEKS_AT_ALL = 1 << 4,
	WRONG_TYPE = 1 << 5,
	TAKES_A_THREAD = 1 << 6,
	CALLS_LATE = 1 << 7,
	ENDS_IF_REFUSED = 1 << 8,
};

unsigned differences_of(const struct cell *cell);

/* Makes the plain call as those differences have it. Returns its result, or -errno. */
int64_t call_plainly(struct side *side);

/* ---- Threads for the plain calls: callers.c ---- */

/* The most cells in a batch, which then needs fewer than 1024 descriptors. */
#define BATCH_SIZE 48

/* Makes sure that there are `count` of them. */
void callers_start(int count);

/* Has the caller of that number make the side's plain call. */
struct caller *caller_ask(int number, struct side *side);
bool caller_returned(const struct caller *caller);
bool caller_waits(const struct caller *caller);

/* Ends a call that waits, with -EINTR. It may take more than one try. */
void caller_interrupt(const struct caller *caller);
bool is_caller(pid_t thread);
void callers_stop(void);

/* ---- What the pool's threads do meanwhile: watch.c ---- */

/* Watches for a moment, while `waiting` jobs wait. Returns what was wrong, or NULL. */
const char *watch_threads(int waiting, int threads_allowed);

/* ---- Running cells together: batch.c ---- */

/*
 * Runs cells of one kind and state, and notes each one's fault. Returns a fault of the pool that
 * any of them may have caused, or NULL.
 */
const char *batch_run(struct ringpool *pool, struct cell *cells, int count);

/* ---- The comparison: compare.c ---- */

void cell_fault(struct cell *cell, const char *format, ...) __attribute__((format(printf, 2, 3)));
struct phrase result_text(int64_t result);

/* Once both sides have ended. */
void compare_results(struct cell *cell);

/* Reads what has come to the peer so far. */
void drain_peer(struct side *side);

/* Reads what has come to each descriptor. If the sides differ and `last`, that is a fault. */
bool compare_remains(struct cell *cell, bool last);

#endif
