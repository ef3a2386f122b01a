/*
 * On Linux 6.1 the ring gives -EAGAIN for an uncached read of an O_NONBLOCK file whose device
 * cannot refuse to wait, such as zram or dm-crypt. Poll calls a file readable at all times, so
 * polling and trying again never ends. In tests/kernels, /tmp is on zram.
 */
#include "harness.h"

#include <fcntl.h>
#include <sys/uio.h>

#define SIZE (64 * 1024)

TEST_RINGS(an_uncached_read_of_a_nonblocking_file_gives_the_bytes, pool)
{
	static const int64_t offsets[] = {0, -1};
	static const int modes[] = {O_NONBLOCK, O_NONBLOCK | O_DIRECT};
	static _Alignas(4096) char received[SIZE];
	struct ringpool_job job = {.timeout_ns = hang_ns() / 2};
	char *const written = random_bytes(SIZE);
	const int fd = scratch_file();

	write_all(fd, written, SIZE);
	require_eq(fdatasync(fd), 0);
	for (int mode = 0; mode < LENGTH(modes); mode++) {
		if (fcntl(fd, F_SETFL, modes[mode]) != 0) {
			require(modes[mode] & O_DIRECT);
			continue;
		}
		for (int i = 0; i < LENGTH(offsets); i++) {
			memset(received, 0, SIZE);
			require_eq(lseek(fd, 0, SEEK_SET), 0);
			require_eq(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED), 0);
			ringpool_prep_read(&job, fd, received, SIZE, offsets[i]);
			require_eq(ringpool_run(pool, &job), SIZE);
			require_eq(memcmp(received, written, SIZE), 0);
		}
	}
	free(written);
}

/* The first try stops where the cache ends, in the middle of a segment. */
TEST_RINGS(a_partly_cached_readv_is_not_short, pool)
{
	enum {
		CACHED = 4096,
		FIRST_SEGMENT = 6000
	};
	static char received[SIZE];
	const struct iovec parts[] = {{received, FIRST_SEGMENT},
				      {received + FIRST_SEGMENT, SIZE - FIRST_SEGMENT}};
	struct ringpool_job job = {0};
	char *const written = random_bytes(SIZE);
	const int fd = scratch_file();

	write_all(fd, written, SIZE);
	require_eq(fdatasync(fd), 0);
	for (int round = 0; round < 8; round++) {
		require_eq(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED), 0);
		require_eq(posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM), 0);
		require_eq(pread(fd, received, CACHED, 0), CACHED);
		memset(received, 0, SIZE);
		ringpool_prep_readv(&job, fd, parts, LENGTH(parts), 0);
		require_eq(ringpool_run(pool, &job), SIZE);
		require_eq(memcmp(received, written, SIZE), 0);
	}
	free(written);
}
