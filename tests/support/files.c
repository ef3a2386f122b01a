/* Pipes, sockets, scratch files and data to put in them. */
#include "harness.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <termios.h>

struct pair pipe_pair(void)
{
	int fds[2];

	require_eq(pipe2(fds, O_CLOEXEC), 0);
	return (struct pair){fds[0], fds[1]};
}

struct pair unix_pair(int type)
{
	int fds[2];

	require_eq(socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, fds), 0);
	return (struct pair){fds[0], fds[1]};
}

struct pair socket_pair(void)
{
	return unix_pair(SOCK_STREAM);
}

struct pair terminal_pair(void)
{
	const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
	const int master = posix_openpt(flags);
	struct termios mode;

	if (master < 0)
		return (struct pair){-1, -1};
	require_eq(unlockpt(master), 0);

	const int terminal = ioctl(master, TIOCGPTPEER, flags);

	require_eq(tcgetattr(terminal, &mode), 0);
	cfmakeraw(&mode);
	require_eq(tcsetattr(terminal, TCSANOW, &mode), 0);
	return (struct pair){terminal, master};
}

static int loopback_socket(int type, struct sockaddr_in *address)
{
	const int fd = socket(AF_INET, type | SOCK_CLOEXEC, 0);
	socklen_t size = sizeof(*address);

	*address = (struct sockaddr_in){.sin_family = AF_INET};
	address->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	require(fd >= 0);
	require_eq(bind(fd, (struct sockaddr *)address, size), 0);
	require_eq(getsockname(fd, (struct sockaddr *)address, &size), 0);
	return fd;
}

int tcp_listener(struct sockaddr_in *address)
{
	const int fd = loopback_socket(SOCK_STREAM, address);

	require_eq(listen(fd, LONG_BACKLOG), 0);
	return fd;
}

int tcp_client(const struct sockaddr_in *address)
{
	const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	require(fd >= 0);
	require_eq(connect(fd, (const struct sockaddr *)address, sizeof(*address)), 0);
	return fd;
}

struct pair tcp_pair(void)
{
	struct sockaddr_in address;
	const int listener = tcp_listener(&address);
	const int client = tcp_client(&address);
	const int server = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

	require(server >= 0);
	close(listener);
	return (struct pair){server, client};
}

int udp_socket(struct sockaddr_in *address)
{
	return loopback_socket(SOCK_DGRAM, address);
}

struct pair udp_pair(void)
{
	struct sockaddr_in near, far;
	const struct pair pair = {udp_socket(&near), udp_socket(&far)};

	require_eq(connect(pair.near, (struct sockaddr *)&far, sizeof(far)), 0);
	require_eq(connect(pair.far, (struct sockaddr *)&near, sizeof(near)), 0);
	return pair;
}

void tcp_reset(int fd)
{
	const struct linger abrupt = {.l_onoff = 1};

	require_eq(setsockopt(fd, SOL_SOCKET, SO_LINGER, &abrupt, sizeof(abrupt)), 0);
	close(fd);
}

int scratch_file(void)
{
	char path[] = P_tmpdir "/ringpool-XXXXXX";
	const int fd = mkostemp(path, O_CLOEXEC);

	require(fd >= 0);
	require_eq(unlink(path), 0);
	return fd;
}

int memory_file(void)
{
	const int fd = memfd_create("ringpool", MFD_CLOEXEC);

	require(fd >= 0);
	require_eq(fchmod(fd, 0600), 0); /* It is born executable. */
	return fd;
}

#define SCRATCH_PATTERN P_tmpdir "/ringpool-XXXXXX"

static int remove_entry(const char *path, const struct stat *status UNUSED, int type UNUSED,
			struct FTW *walk UNUSED)
{
	return remove(path);
}

static struct scratch {
	struct scratch *next;
	char path[sizeof(SCRATCH_PATTERN)];
} * _Atomic scratches;

__attribute__((destructor)) static void remove_scratch_dirs(void)
{
	for (struct scratch *dir = scratches; dir; dir = dir->next)
		nftw(dir->path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

int scratch_dir(void)
{
	struct scratch *dir = malloc(sizeof(*dir));

	require(dir);
	*dir = (struct scratch){.path = SCRATCH_PATTERN};
	require(mkdtemp(dir->path));
	dir->next = atomic_exchange(&scratches, dir);

	const int fd = open(dir->path, O_DIRECTORY | O_CLOEXEC);
	require(fd >= 0);
	return fd;
}

void write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		const ssize_t moved = write(fd, (const char *)data + done, size - done);

		require(moved > 0);
		done += (size_t)moved;
	}
}

void read_all(int fd, void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		const ssize_t moved = read(fd, (char *)data + done, size - done);

		require(moved > 0);
		done += (size_t)moved;
	}
}

size_t fill_up(int fd)
{
	static const char zeros[16384];
	const int flags = fcntl(fd, F_GETFL);
	size_t size = 0;

	require_eq(fcntl(fd, F_SETFL, flags | O_NONBLOCK), 0);
	for (ssize_t moved; (moved = write(fd, zeros, sizeof(zeros))) > 0;)
		size += (size_t)moved;
	require_eq(errno, EAGAIN);
	require_eq(fcntl(fd, F_SETFL, flags), 0);
	return size;
}

void skip_bytes(int fd, size_t size)
{
	char bytes[16384];

	for (size_t part; size; size -= part) {
		part = size < sizeof(bytes) ? size : sizeof(bytes);
		read_all(fd, bytes, part);
	}
}

int unread_bytes(int fd)
{
	int count = -1;

	require_eq(ioctl(fd, FIONREAD, &count), 0);
	return count;
}

const char *file_text(int fd)
{
	static char text[65536 + 1];
	const ssize_t size = pread(fd, text, sizeof(text) - 1, 0);

	require(size >= 0);
	text[size] = '\0';
	return text;
}

int count_text(const char *text, const char *part)
{
	int count = 0;

	for (; (text = strstr(text, part)); text += strlen(part))
		count++;
	return count;
}

uint32_t next_random(uint32_t *state)
{
	*state ^= *state << 13;
	*state ^= *state >> 17;
	*state ^= *state << 5;
	return *state;
}

char *random_bytes(size_t size)
{
	char *bytes = malloc(size);
	uint32_t seed = 1;

	require(bytes != NULL);
	for (size_t i = 0; i < size; i++)
		bytes[i] = (char)next_random(&seed);
	return bytes;
}
