#include "spill/stores/sqlite/clock.h"

#include "os/clock.h"
#include "spill/store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Two clocks are never read at the same instant, so a smaller difference is not called a step. */
#define SMALLEST_STEP_MS 100

static int64_t to_ms(uint64_t ns)
{
	return (int64_t)(ns / MILLISECOND);
}

/* Returns how many bytes it has read. */
static size_t read_file(const char *path, char *text, size_t size)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return 0;

	const ssize_t length = read(fd, text, size);

	close(fd);
	return length < 0 ? 0 : (size_t)length;
}

/* A time namespace shifts the time since boot, so it counts as a boot of its own. So does each open
 * where there is no /proc. */
void store_clock_init(struct store_clock *clock)
{
	const size_t size = sizeof(clock->boot) - 1;

	*clock = (struct store_clock){0};

	const size_t length = read_file("/proc/sys/kernel/random/boot_id", clock->boot, size);

	if (length)
		read_file("/proc/self/timens_offsets", clock->boot + length, size - length);
	else
		snprintf(clock->boot, size, "%" PRIu64, record_id_base());
}

static void set(struct store_clock *clock, uint64_t now_ns)
{
	clock->boot_ns = (int64_t)(now_ns - clock_read(CLOCK_BOOTTIME));
}

static bool is_step(int64_t skew_ms, int64_t other_ms)
{
	return (uint64_t)skew_ms - (uint64_t)other_ms + SMALLEST_STEP_MS >
	       UINT64_C(2) * SMALLEST_STEP_MS;
}

/* A process that cannot tell that it shares a boot with the mark's writer goes by the wall clock:
 * at first, and whenever the writer has changed the skew, as it does in store_clock_reset(). */
void store_clock_follow(struct store_clock *clock, const struct clock_mark *mark)
{
	if (mark->boot && strcmp(mark->boot, clock->boot) == 0) {
		clock->boot_ns = mark->boot_ns;
		clock->is_marked = true;
	} else if (!clock->is_set ||
		   (mark->boot && is_step(mark->skew_ms, clock->marked_skew_ms))) {
		const uint64_t now_ns =
			clock_read(CLOCK_REALTIME) + (uint64_t)mark->skew_ms * MILLISECOND;
		const uint64_t marked_ns = (uint64_t)mark->marked_ms * MILLISECOND;

		/* A machine may boot with its wall clock far in the past. */
		set(clock, (int64_t)now_ns > (int64_t)marked_ns ? now_ns : marked_ns);
	}
	clock->is_set = true;
	clock->marked_skew_ms = mark->skew_ms;
}

int64_t store_clock_now(const struct store_clock *clock)
{
	return to_ms(clock_read(CLOCK_BOOTTIME) + (uint64_t)clock->boot_ns);
}

struct clock_mark store_clock_mark(const struct store_clock *clock)
{
	const int64_t now_ms = store_clock_now(clock);

	return (struct clock_mark){
		.boot = clock->boot,
		.boot_ns = clock->boot_ns,
		.skew_ms = now_ms - to_ms(clock_read(CLOCK_REALTIME)),
		.marked_ms = now_ms,
	};
}

bool store_clock_needs_mark(const struct store_clock *clock)
{
	return !clock->is_marked || is_step(store_clock_mark(clock).skew_ms, clock->marked_skew_ms);
}

void store_clock_reset(struct store_clock *clock)
{
	set(clock, clock_read(CLOCK_REALTIME));
}
