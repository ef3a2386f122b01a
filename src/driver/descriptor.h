/* Questions about a descriptor. Each costs a system call or two, and none waits. */
#pragma once

#include "os/base.h"

enum descriptor_type {
	TYPE_OTHER, /* an eventfd, a directory, /dev/null, a closed number: none of them blocks a
		       try */
	TYPE_PIPE,
	TYPE_SOCKET,
	TYPE_FILE,     /* or a block device */
	TYPE_TERMINAL, /* without O_NONBLOCK */
	TYPE_DEVICE,   /* any other character device, likewise */
};

struct descriptor_facts {
	enum descriptor_type type;
	bool executable, nameless;
	uint64_t size; /* 0 also for files like /proc/kmsg, whose reads can wait */
};

struct descriptor_facts descriptor_examine(int fd) SYMBOL(descriptor_examine);

/* Whether poll(2) has one of `events` to report now, or an error or a hang-up. */
bool descriptor_is_ready(int fd, short events) SYMBOL(descriptor_is_ready);

/* Whether it is open for `access`, which is O_RDONLY or O_WRONLY, or for both. */
bool descriptor_allows(int fd, int access) SYMBOL(descriptor_allows);

bool descriptor_blocks(int fd) SYMBOL(descriptor_blocks);

/* An option of SOL_SOCKET that is an int, or -errno. */
int socket_option(int fd, int name) SYMBOL(socket_option);

/* Whether nothing more will arrive. */
bool socket_is_shut(int fd) SYMBOL(socket_is_shut);

/* The bytes that have arrived; on a datagram socket, those of the first message. */
uint64_t socket_unread(int fd) SYMBOL(socket_unread);
