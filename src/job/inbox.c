#include "job/inbox.h"

#include "os/bell.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>

int ringpool_inbox_create(struct ringpool_inbox **inbox)
{
	if (!inbox)
		return -EINVAL;
	*inbox = NULL;

	const int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE);

	if (fd < 0)
		return -errno;
	*inbox = aligned_alloc(CACHE_LINE, sizeof(**inbox));
	if (!*inbox) {
		close(fd);
		return -ENOMEM;
	}
	**inbox = (struct ringpool_inbox){.fd = fd};
	list_init(&(*inbox)->front);
	return 0;
}

int ringpool_inbox_fd(const struct ringpool_inbox *inbox)
{
	return inbox ? inbox->fd : -EINVAL;
}

static bool take_over(struct ringpool_inbox *inbox)
{
	if (atomic_exchange(&inbox->draining, true))
		return false;
	happens_after(&inbox->draining);
	return true;
}

void inbox_end_drain(struct ringpool_inbox *inbox)
{
	happens_before(&inbox->draining);
	store_release(&inbox->draining, false);
}

int ringpool_inbox_destroy(struct ringpool_inbox *inbox)
{
	if (!inbox)
		return -EINVAL;
	if (!take_over(inbox))
		return -EBUSY;
	if (atomic_load(&inbox->named) != inbox->drained) {
		inbox_end_drain(inbox);
		return -EBUSY;
	}
	close(inbox->fd);
	free(inbox);
	return 0;
}

/* After the push the inbox may be drained, but not for good before the descriptor is signalled. */
void inbox_post(struct ringpool_inbox *inbox, struct job *job)
{
	const int fd = inbox->fd;

	if (!intake_push(&inbox->posted, &job->link))
		eventfd_signal(fd);
}

bool inbox_begin_drain(struct ringpool_inbox *inbox)
{
	if (!take_over(inbox))
		return false;
	if (!intake_is_empty(&inbox->posted)) {
		intake_mark(&inbox->posted);
		intake_drain(&inbox->posted, &inbox->front);
	}
	return true;
}

/* Takes back the signal of the first post, which may still be on its way. These are the raw calls,
 * which are not cancellation points. */
static void clear_descriptor(int fd)
{
	eventfd_t one;

	while (syscall(SYS_read, fd, &one, sizeof(one)) < 0 && errno == EAGAIN)
		syscall(SYS_ppoll, &(struct pollfd){.fd = fd, .events = POLLIN}, 1, NULL, NULL, 0);
}

struct job *inbox_pop(struct ringpool_inbox *inbox)
{
	struct job *const job = job_pop(&inbox->front);

	if (!job)
		return NULL;
	inbox->drained++;
	if (list_is_empty(&inbox->front) && intake_unmark_if_empty(&inbox->posted))
		clear_descriptor(inbox->fd);
	return job;
}
