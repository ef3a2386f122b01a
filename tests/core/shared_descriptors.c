/* Descriptors that others use too: other jobs, homes, processes, and the user's own copies. */
#include "faults.h"
#include "harness.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

static struct ringpool *pool;

static void submit_at_home(struct ringpool_job *job)
{
	require_eq(ringpool_submit_to(pool, 1, job, NULL), 0);
	home_barrier(pool, 1);
}

static void cancel_waiting(struct ringpool_job *job)
{
	require_eq(ringpool_cancel(job), 0);
	require_end(job, RINGPOOL_CANCELLED, -ECANCELED);
}

/* ---- Descriptors that block ---- */

static struct pair fifo_pair(void)
{
	const int dir = scratch_dir();

	require_eq(mkfifoat(dir, "fifo", 0600), 0);

	const int near = openat(dir, "fifo", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	const int far = openat(dir, "fifo", O_WRONLY | O_CLOEXEC);

	require(near >= 0 && far >= 0);
	require_eq(fcntl(near, F_SETFL, 0), 0);
	return (struct pair){near, far};
}

static struct pair eventfd_pair(void)
{
	const int fd = eventfd(0, EFD_CLOEXEC);

	return (struct pair){fd, fd};
}

static struct pair (*const pairs[])(void) = {tcp_pair,  socket_pair,  pipe_pair,
					     fifo_pair, eventfd_pair, terminal_pair};

#define SOCKETS_AND_PIPES 4

static atomic_bool stops_watching;

static void *watch_flags(void *pair)
{
	const struct pair *const ends = pair;

	while (!stops_watching)
		require(!((fcntl(ends->near, F_GETFL) | fcntl(ends->far, F_GETFL)) & O_NONBLOCK));
	return NULL;
}

/* The read has to wait each time. */
static void pass_numbers(struct pair ends, uint64_t count)
{
	struct ringpool_job reading = {.flags = RINGPOOL_WAITALL}, writing = {0};

	for (uint64_t sent = 1, received = 0; sent <= count; sent++) {
		ringpool_prep_read(&reading, ends.near, &received, sizeof(received), -1);
		require_eq(ringpool_submit_to(pool, 1, &reading, NULL), 0);
		ringpool_prep_write(&writing, ends.far, &sent, sizeof(sent), -1);
		require_eq(ringpool_run(pool, &writing), sizeof(sent));
		require_end(&reading, RINGPOOL_RAN, sizeof(received));
		require_eq(received, sent);
	}
}

TEST_EACH(a_transfer_never_shows_its_descriptor_as_non_blocking, kind, LENGTH(pairs))
{
	struct pair ends = pairs[kind]();

	if (ends.near < 0)
		return;
	pool = pool_from(homes_options(1));

	const pthread_t watcher = thread_start(watch_flags, &ends);

	pass_numbers(ends, 200);
	stops_watching = true;
	thread_join(watcher);
	pool_finish(pool);
}

TEST_EACH(sockets_and_pipes_take_no_helper, kind, SOCKETS_AND_PIPES)
{
	pool = pool_from(homes_options(1));
	pass_numbers(pairs[kind](), 20);
	require_eq(helper_threads(), 0);
	pool_finish(pool);
}

/* As the standard streams are for a process that has changed its user. */
TEST_EACH(a_pipe_or_terminal_that_cannot_be_opened_again_still_works, is_terminal, 2)
{
	static char bytes[2 << 20], received[sizeof(bytes)]; /* more than 16 of any pages */
	const struct pair ends = is_terminal ? terminal_pair() : fifo_pair();
	const int sink = is_terminal ? ends.near : ends.far, source = ends.near + ends.far - sink;
	struct ringpool_job job = {.flags = RINGPOOL_WAITALL};
	uint32_t seed = 1;

	if (ends.near < 0)
		return;
	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = (char)next_random(&seed);
	require_eq(fchmod(ends.near, 0), 0);
	drop_privileges();
	pool = pool_from(homes_options(1));
	pass_numbers(ends, 20);

	ringpool_prep_write(&job, sink, bytes, sizeof(bytes), -1);
	submit_at_home(&job);
	AWAIT(poll(&(struct pollfd){.fd = sink, .events = POLLOUT}, 1, 0) == 0 &&
	      unread_bytes(source) > 0);
	home_barrier(pool, 1);
	cancel_waiting(&job);
	require(job.transferred > 0 && job.transferred < sizeof(bytes));
	read_all(source, received, job.transferred);
	require(memcmp(received, bytes, job.transferred) == 0);
	require_eq(unread_bytes(source), 0);
	pool_finish(pool);
}

TEST_EACH(a_transfer_keeps_the_processes_record_lock, is_terminal, 2)
{
	const struct pair ends = is_terminal ? terminal_pair() : fifo_pair();
	struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};

	if (ends.near < 0)
		return;
	require_eq(fcntl(ends.near, F_SETLK, &lock), 0);
	pool = pool_from(homes_options(1));
	pass_numbers(ends, 3);
	lock.l_type = F_WRLCK;
	require_eq(fcntl(ends.near, F_OFD_GETLK, &lock), 0);
	require_eq(lock.l_type, F_RDLCK);
	pool_finish(pool);
}

/* One byte wakes both, and the one that does not get it must not wait in the kernel for good. */
TEST(of_two_splices_from_a_socket_that_blocks_the_loser_can_be_cancelled)
{
	const struct pair source = tcp_pair(), sinks[] = {pipe_pair(), pipe_pair()};
	struct ringpool_job jobs[2] = {0};

	pool = pool_from(homes_options(1));
	for (int round = 0; round < 20; round++) {
		for (int i = 0; i < 2; i++) {
			ringpool_prep_splice(&jobs[i], source.near, -1, sinks[i].far, -1, 8, 0);
			submit_at_home(&jobs[i]);
		}
		write_all(source.far, "x", 1);
		AWAIT(ringpool_wait(&jobs[0], 0) == 0 || ringpool_wait(&jobs[1], 0) == 0);
		home_barrier(pool, 1);

		const int winner = ringpool_wait(&jobs[1], 0) == 0;

		require_end(&jobs[winner], RINGPOOL_RAN, 1);
		cancel_waiting(&jobs[!winner]);
	}
	pool_finish(pool);
}

/* ---- A listener that blocks ---- */

#define CLIENTS 300

static atomic_int *accepted; /* in memory that forked children share */

static void count_connection(struct ringpool_job *job UNUSED, int fd)
{
	require(fd >= 0 && !(fcntl(fd, F_GETFL) & O_NONBLOCK));
	close(fd);
	++*accepted;
}

/* A server's process. It answers each byte on `control` once all of its homes have, which one that
 * had blocked in accept(2) would not. */
static _Noreturn void accept_on_homes(int listener, uint32_t homes, int control)
{
	struct ringpool_job streams[4] = {0};

	pool = pool_from(homes_options(homes));
	for (uint32_t i = 0; i < homes; i++) {
		ringpool_prep_accept_stream(&streams[i], listener, 0, count_connection);
		require_eq(ringpool_submit_to(pool, i + 1, &streams[i], NULL), 0);
	}
	for (char byte; read(control, &byte, 1) == 1; write_all(control, &byte, 1))
		for (uint32_t i = 0; i < homes; i++)
			home_barrier(pool, i + 1);
	for (uint32_t i = 0; i < homes; i++)
		cancel_waiting(&streams[i]);
	require_eq(helper_threads(), 0);
	pool_finish(pool);
	_exit(0);
}

TEST_EACH(homes_and_processes_share_a_listener_that_blocks, forks, 2)
{
	const int servers = forks ? 4 : 1;
	struct sockaddr_in address;
	const int listener = tcp_listener(&address), flags = fcntl(listener, F_GETFL);
	struct pair controls[4];
	char byte = 0;

	accepted = mmap(NULL, sizeof(*accepted), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			-1, 0);
	require(accepted != MAP_FAILED && !(flags & O_NONBLOCK));
	for (int i = 0; i < servers; i++) {
		controls[i] = socket_pair();
		if (fork() == 0)
			accept_on_homes(listener, 4 / (uint32_t)servers, controls[i].far);
		close(controls[i].far);
	}
	for (int client = 1; client <= CLIENTS; client++) {
		close(tcp_client(&address));
		AWAIT(*accepted == client);
		for (int i = 0; i < servers; i++) {
			write_all(controls[i].near, &byte, 1);
			read_all(controls[i].near, &byte, 1);
		}
	}
	for (int i = 0, status; i < servers; i++) {
		require_eq(shutdown(controls[i].near, SHUT_WR), 0);
		require(wait(&status) > 0 && status == 0);
	}
	require_eq(fcntl(listener, F_GETFL), flags);
}

/* Such a server has left both flags set. */
TEST_EACH(a_listener_blocks_again_after_a_server_died_in_an_accept, run UNUSED, !on_uring())
{
	struct sockaddr_in address;
	const int listener = tcp_listener(&address), flags = fcntl(listener, F_GETFL);
	struct ringpool_job job = {0};

	require_eq(fcntl(listener, F_SETFL, flags | O_NONBLOCK | O_APPEND), 0);
	pool = pool_default();
	tcp_client(&address);
	ringpool_prep_accept(&job, listener, NULL, NULL, 0);
	require(ringpool_run(pool, &job) >= 0);
	require_eq(fcntl(listener, F_GETFL), flags);
	pool_finish(pool);
}

/* ---- A number that is used again ---- */

static atomic_int streamed;

static void count_bytes(struct ringpool_job *job UNUSED, void *bytes UNUSED, size_t size)
{
	streamed += (int)size;
}

static void prep_receive(struct ringpool_job *job, int fd, bool is_stream)
{
	static char byte;

	if (is_stream)
		ringpool_prep_recv_stream(job, fd, count_bytes);
	else
		ringpool_prep_recv(job, fd, &byte, 1, 0);
}

/* As a forked child would, a copy keeps the first socket open after its number has gone. */
TEST_EACH(a_socket_that_was_closed_wakes_nobody_and_its_number_works, i, 4)
{
	const bool is_stream = i & 1, has_received = i & 2;
	const struct pair old = tcp_pair(), new = tcp_pair();
	struct ringpool_job job = {0};

	require(dup(old.near) >= 0);
	pool = pool_from(homes_options(1));
	prep_receive(&job, old.near, is_stream);
	submit_at_home(&job);
	if (has_received) {
		write_all(old.far, "x", 1);
		AWAIT(is_stream ? streamed == 1 : ringpool_wait(&job, 0) == 0);
	}
	if (is_stream || !has_received)
		cancel_waiting(&job);

	require_eq(dup2(new.near, old.near), old.near);
	prep_receive(&job, old.near, false);
	submit_at_home(&job);
	AWAIT(thread_sleeps("ringpool-io"));

	const uint64_t enters = fault_calls(FAULT_ENTER);

	for (int n = 0; n < 20; n++) {
		write_all(old.far, "y", 1);
		require_eq(ringpool_wait(&job, RINGPOOL_MS(1)), -ETIMEDOUT);
	}
	require(fault_calls(FAULT_ENTER) - enters < 10);
	write_all(new.far, "z", 1);
	require_end(&job, RINGPOOL_RAN, 1);
	pool_finish(pool);
}

/* That is the user's mistake. A ring keeps the old socket for the job, and epoll cannot. */
TEST_EACH(a_job_whose_descriptor_was_closed_takes_nothing_from_the_next, is_stream, 2)
{
	const struct pair old = tcp_pair(), new = tcp_pair();
	struct ringpool_job stale = {0}, job = {0};

	pool = pool_from(homes_options(1));
	prep_receive(&stale, old.near, is_stream);
	submit_at_home(&stale);
	require_eq(dup2(new.near, old.near), old.near);
	prep_receive(&job, old.near, false);
	submit_at_home(&job);
	write_all(new.far, "x", 1);
	require_end(&job, RINGPOOL_RAN, 1);
	if (on_uring())
		cancel_waiting(&stale);
	else
		require_end(&stale, RINGPOOL_RAN, -EBADF);
	require_eq(stale.transferred, 0);
	pool_finish(pool);
}

/* The same mistake, while a copy keeps the socket open, and it has bytes that nobody reads. */
TEST(a_stream_whose_descriptor_was_closed_does_not_keep_its_home_awake)
{
	const struct pair old = tcp_pair(), other = tcp_pair();
	struct ringpool_job stale = {0}, job = {0};

	require(dup(old.near) >= 0);
	pool = pool_from(homes_options(1));
	prep_receive(&job, other.near, false);
	submit_at_home(&job);
	prep_receive(&stale, old.near, true);
	submit_at_home(&stale);
	require_eq(dup2(other.far, old.near), old.near);
	write_all(old.far, "x", 1);
	AWAIT(streamed == 1 || ringpool_wait(&stale, 0) == 0);
	AWAIT(thread_sleeps("ringpool-io"));
	home_sleep(pool, RINGPOOL_MS(1));
	write_all(other.far, "y", 1);
	require_end(&job, RINGPOOL_RAN, 1);
	ringpool_cancel(&stale);
	pool_finish(pool);
}

/* ---- Several jobs on one socket ---- */

TEST(each_of_many_receives_gets_its_byte)
{
	static struct ringpool_job jobs[2000];
	static char bytes[LENGTH(jobs)], sent[LENGTH(jobs)];
	const struct pair ends = tcp_pair();

	pool = pool_from(homes_options(1));
	for (int i = 0; i < LENGTH(jobs); i++) {
		ringpool_prep_recv(&jobs[i], ends.near, &bytes[i], 1, 0);
		require_eq(ringpool_submit_to(pool, 1, &jobs[i], NULL), 0);
	}
	home_barrier(pool, 1);
	write_all(ends.far, sent, sizeof(sent));
	for (int i = 0; i < LENGTH(jobs); i++)
		require_end(&jobs[i], RINGPOOL_RAN, 1);
	require_eq(unread_bytes(ends.near), 0);
	pool_finish(pool);
}

TEST(a_stream_a_send_and_a_poll_each_get_their_own_events)
{
	struct ringpool_job stream = {0}, sending = {0}, urgent = {0};
	const struct pair ends = tcp_pair();
	const size_t filler = fill_up(ends.near);

	pool = pool_from(homes_options(1));
	prep_receive(&stream, ends.near, true);
	submit_at_home(&stream);
	ringpool_prep_poll(&urgent, ends.near, POLLPRI);
	submit_at_home(&urgent);
	ringpool_prep_send(&sending, ends.near, "s", 1, 0);
	submit_at_home(&sending);
	for (int sent = 1; sent <= 9; sent++) {
		write_all(ends.far, "x", 1);
		AWAIT(streamed == sent);
		if (sent == 3) {
			skip_bytes(ends.far, filler);
			require_end(&sending, RINGPOOL_RAN, 1);
		} else if (sent == 6) {
			cancel_waiting(&urgent);
		}
	}
	require_eq(shutdown(ends.far, SHUT_WR), 0);
	require_end(&stream, RINGPOOL_RAN, 0);
	pool_finish(pool);
}
