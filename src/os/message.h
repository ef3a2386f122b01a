/* Making a struct msghdr fit to go to the kernel without the C library's sendmsg() or recvmsg().
 *
 * The kernel's msg_iovlen, msg_controllen and cmsg_len are each a size_t. musl gives them POSIX's
 * narrower types, with padding beside them that only its own two calls clear. A program that sets
 * the fields one by one leaves anything there, and the kernel would take that for half a length. */
#pragma once

#include "os/base.h"

#include <string.h>
#include <sys/socket.h>

#define MESSAGES_HAVE_PADDING (sizeof((struct msghdr){0}.msg_controllen) < sizeof(size_t))

/* It writes only if it must, since a message to be sent may be in read-only memory. */
static inline void widen_length(void *field, size_t length)
{
	if (memcmp(field, &length, sizeof(length)) != 0)
		memcpy(field, &length, sizeof(length));
}

/* No field changes its value. Control data is looked at only if it is to be sent. */
static inline void message_clear_padding(struct msghdr *message, bool to_send)
{
	if (!MESSAGES_HAVE_PADDING || !message)
		return;

	/* Which side of a length its padding is on goes by the byte order. */
	char *const bytes = (char *)message;

	widen_length(bytes + offsetof(struct msghdr, msg_iov) + sizeof(void *),
		     (size_t)message->msg_iovlen);
	widen_length(bytes + offsetof(struct msghdr, msg_control) + sizeof(void *),
		     message->msg_controllen);
	if (!to_send)
		return;
	for (struct cmsghdr *part = CMSG_FIRSTHDR(message); part; part = CMSG_NXTHDR(message, part))
		widen_length(part, part->cmsg_len);
}
