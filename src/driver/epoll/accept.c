/* accept(2) has no MSG_DONTWAIT, and another thread or process may take the connection that poll
 * announced. On a helper, a call that lost that race could never be cancelled. So a listener that
 * blocks has O_NONBLOCK for the length of one call, and only once a connection is there.
 *
 * The flag belongs to the open file, which all homes share, and forked servers too. Whoever lends
 * it must not take it back under another's call, so they take turns: by a word within the process,
 * and by a record lock among processes. Nobody waits for a turn. O_APPEND, which means nothing on a
 * socket, tells a flag that is lent from the listener's own. */
#include "driver/epoll/epoll.h"
#include "os/identity.h"

#include <fcntl.h>
#include <sys/stat.h>

#define LENT (O_NONBLOCK | O_APPEND)
#define LOCKED_BYTE INT32_MAX /* away from any that the user might lock */

/* By inode. A word names its holder's process, so a forked child finds them all free. */
static _Atomic pid_t lending[64];

static int32_t accept_plainly(const struct op *op)
{
	const bool wants_address = op->name == OP_ACCEPT;

	return call_result(accept4(op->fd, wants_address ? op->accept.address : NULL,
				   wants_address ? op->accept.len : NULL, (int)op->flags));
}

/* False if another process has the lock. */
static bool set_record_lock(int fd, short type)
{
	const struct flock lock = {
		.l_type = type, .l_whence = SEEK_SET, .l_start = LOCKED_BYTE, .l_len = 1};

	return fcntl(fd, F_SETLK, &lock) == 0 || (errno != EAGAIN && errno != EACCES);
}

static int32_t accept_with_lent_flag(const struct op *op)
{
	if (!set_record_lock(op->fd, F_WRLCK))
		return CALL_WOULD_WAIT;

	/* If it is lent already, the lender has died. */
	const int found = fcntl(op->fd, F_GETFL);
	const int flags = (found & LENT) == LENT ? found & ~LENT : found;
	const bool lends = !(flags & O_NONBLOCK);

	if (lends)
		fcntl(op->fd, F_SETFL, flags | LENT);

	const int32_t result = accept_plainly(op);

	if (lends)
		fcntl(op->fd, F_SETFL, flags);
	set_record_lock(op->fd, F_UNLCK);
	return result;
}

static int32_t accept_in_turn(const struct op *op)
{
	struct stat status;

	if (fstat(op->fd, &status))
		return -errno;

	_Atomic pid_t *const word = &lending[status.st_ino % ARRAY_SIZE(lending)];
	const pid_t process = process_id();

	if (atomic_exchange(word, process) == process)
		return CALL_WOULD_WAIT;

	const int32_t result = accept_with_lent_flag(op);

	atomic_store(word, 0);
	return result;
}

/* Gives CALL_WOULD_WAIT if it is another's turn. */
int32_t epolled_accept(const struct request *request)
{
	const struct op *const op = &request->op;
	const bool is_refused = op->flags & ~(uint32_t)(SOCK_CLOEXEC | SOCK_NONBLOCK);

	if ((fcntl(op->fd, F_GETFL) & LENT) == O_NONBLOCK || is_refused ||
	    socket_option(op->fd, SO_ACCEPTCONN) != 1)
		return accept_plainly(op);
	return descriptor_events(op->fd, POLLIN) ? accept_in_turn(op) : -EAGAIN;
}
