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
	*inbox = aligned_alloc(CACHE_LINE, sizeof(**inbox));
	if (!*inbox) {
		close(fd);
		return -ENOMEM;
	}
	**inbox = (struct ringpool_inbox){.fd = fd};
	pthread_mutex_init(&(*inbox)->lock, NULL);
	list_init(&(*inbox)->back);
	list_init(&(*inbox)->front);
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
	const bool busy =
		inbox->readable || inbox->draining || atomic_load(&inbox->named) != inbox->arrived;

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
	list_append(&inbox->back, &job->link);
	inbox->arrived++;
	if (!inbox->readable)
		bell_write(inbox->fd);
	inbox->readable = true;
	pthread_mutex_unlock(&inbox->lock);
}

bool inbox_begin_drain(struct ringpool_inbox *inbox)
{
	pthread_mutex_lock(&inbox->lock);
	const bool begins = !inbox->draining;

	inbox->draining = true;
	if (begins)
		list_splice(&inbox->front, &inbox->back);
	pthread_mutex_unlock(&inbox->lock);
	return begins;
}

struct job *inbox_pop(struct ringpool_inbox *inbox)
{
	struct job *const job = job_pop(&inbox->front);
	eventfd_t count;

	if (!job || !list_is_empty(&inbox->front))
		return job;
	pthread_mutex_lock(&inbox->lock);
	inbox->readable = !list_is_empty(&inbox->back);
	if (!inbox->readable)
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
