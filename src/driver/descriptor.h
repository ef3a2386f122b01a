/* Questions about a descriptor. Each costs a system call or two, and none waits. */
#pragma once

#include "os/base.h"

enum descriptor_type {
	TYPE_OTHER, /* an eventfd, a directory, /dev/null, a closed number: no try blocks */
	TYPE_PIPE,
	TYPE_SOCKET,
	TYPE_FILE, /* or a block device */
	TYPE_TERMINAL,
	TYPE_DEVICE, /* any other character device */
};

static inline bool is_device(enum descriptor_type type)
{
	return type == TYPE_TERMINAL || type == TYPE_DEVICE;
}

struct descriptor_facts {
	enum descriptor_type type;
	bool executable, nameless, block_device, memory_device;
	uint64_t size; /* 0 also for files like /proc/kmsg, whose reads can wait */
};

struct descriptor_facts descriptor_examine(int fd) SYMBOL(descriptor_examine);

/* What poll(2) reports now: some of `events`, an error, a hang-up, or 0. POLLNVAL if it fails. */
int descriptor_events(int fd, short events) SYMBOL(descriptor_events);

/* Whether it is open for `access`, which is O_RDONLY or O_WRONLY, or for both. */
bool descriptor_allows(int fd, int access) SYMBOL(descriptor_allows);

/* Whether all of a file is in memory, and must stay: it is on tmpfs, and there is no swap. */
bool descriptor_is_resident(int fd) SYMBOL(descriptor_is_resident);

bool descriptor_blocks(int fd) SYMBOL(descriptor_blocks);

/* An option of SOL_SOCKET that is an int, or -errno. */
int socket_option(int fd, int name) SYMBOL(socket_option);

/* False for a stream socket, and for what is no socket. */
bool socket_has_messages(int fd) SYMBOL(socket_has_messages);

/* Whether nothing more will arrive. */
bool socket_is_shut(int fd) SYMBOL(socket_is_shut);

/* The bytes that have arrived; on a datagram socket, those of the first message. */
uint64_t socket_unread(int fd) SYMBOL(socket_unread);
