#include "job/inbox.h"

#include "os/bell.h"

#include <stdlib.h>
#include <sys/eventfd.h>

int ringpool_inbox_create(struct ringpool_inbox **inbox)
{
	if (!inbox)
		return -EINVAL;
	*inbox = NULL;

	const int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (fd < 0)
		return -errno;
	*inbox = calloc(1, sizeof(**inbox));
	if (!*inbox) {
		close(fd);
		return -ENOMEM;
	}
	pthread_mutex_init(&(*inbox)->lock, NULL);
	list_init(&(*inbox)->jobs);
	(*inbox)->fd = fd;
	return 0;
}

int ringpool_inbox_fd(const struct ringpool_inbox *inbox)
{
	return inbox ? inbox->fd : -EINVAL;
}

int ringpool_inbox_destroy(struct ringpool_inbox *inbox)
{
	if (!inbox)
		return -EINVAL;

	pthread_mutex_lock(&inbox->lock);
	const bool busy = inbox->waiting || inbox->draining || atomic_load(&inbox->expected);

	pthread_mutex_unlock(&inbox->lock);
	if (busy)
		return -EBUSY;
	close(inbox->fd);
	pthread_mutex_destroy(&inbox->lock);
	free(inbox);
	return 0;
}

void inbox_post(struct ringpool_inbox *inbox, struct job *job)
{
	pthread_mutex_lock(&inbox->lock);
	list_append(&inbox->jobs, &job->link);
	atomic_fetch_sub(&inbox->expected, 1);
	if (inbox->waiting++ == 0)
		bell_write(inbox->fd);
	pthread_mutex_unlock(&inbox->lock);
}

int inbox_begin_drain(struct ringpool_inbox *inbox)
{
	pthread_mutex_lock(&inbox->lock);
	const int result = inbox->draining ? -EBUSY : (int)min_u64(inbox->waiting, INT_MAX);

	inbox->draining = true;
	pthread_mutex_unlock(&inbox->lock);
	return result;
}

struct job *inbox_pop(struct ringpool_inbox *inbox)
{
	eventfd_t count;

	pthread_mutex_lock(&inbox->lock);
	struct job *const job = job_pop(&inbox->jobs);

	if (--inbox->waiting == 0)
		syscall(SYS_read, inbox->fd, &count, sizeof(count)); /* not a cancellation point */
	pthread_mutex_unlock(&inbox->lock);
	return job;
}

void inbox_end_drain(struct ringpool_inbox *inbox)
{
	pthread_mutex_lock(&inbox->lock);
	inbox->draining = false;
	pthread_mutex_unlock(&inbox->lock);
}
