/*
 * The limit: no executor at all. A loop on a ring whose descriptor, file and buffers are
 * registered, or a loop around the plain system call.
 */
#include "harness.h"
#include "meter.h"
#include "positions.h"
#include "reads.h"
#include "tasks.h"

#include <errno.h>
#include <liburing.h>
#include <unistd.h>

static unsigned thread_count, batch;

static void open_ring(struct io_uring *ring, unsigned entries)
{
	const unsigned flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN;

	must(io_uring_queue_init(entries, ring, flags), "io_uring_queue_init");
	must(io_uring_register_ring_fd(ring), "io_uring_register_ring_fd");
}

static void submit_and_wait(struct io_uring *ring)
{
	const int result = io_uring_submit_and_wait(ring, 1);

	if (result != -EINTR)
		must(result, "io_uring_submit_and_wait");
}

static void run_chain(void)
{
	struct io_uring ring;
	struct io_uring_cqe *cqe;

	open_ring(&ring, 1);
	meter_start();
	for (uint64_t id = 1; id <= job_count; id++) {
		struct io_uring_sqe *sqe = io_uring_get_sqe(&ring);

		job_begin(id);
		io_uring_prep_nop(sqe);
		io_uring_sqe_set_data64(sqe, id);
		must(io_uring_submit(&ring), "io_uring_submit"); /* a nop completes inline */
		must(io_uring_wait_cqe(&ring, &cqe), "io_uring_wait_cqe");
		must(cqe->res, "nop");
		job_end(cqe->user_data);
		io_uring_cqe_seen(&ring, cqe);
	}
	meter_stop();
	io_uring_queue_exit(&ring);
}

/* Returns false if the reader has finished. Submitting every `batch` keeps the device fed. */
static bool start_read(struct io_uring *ring, struct reader *reader)
{
	if (!reader_next(reader))
		return false;

	struct io_uring_sqe *sqe = io_uring_get_sqe(ring);

	io_uring_prep_read_fixed(sqe, 0, reader->buffer, READ_SIZE, reader->offset, 0);
	io_uring_sqe_set_flags(sqe, IOSQE_FIXED_FILE);
	io_uring_sqe_set_data(sqe, reader);
	if (io_uring_sq_ready(ring) >= batch)
		must(io_uring_submit(ring), "io_uring_submit");
	return true;
}

static void read_on_ring(unsigned index)
{
	const struct iovec buffers = {reads.buffers, (size_t)reads.depth * READ_SIZE};
	struct io_uring ring;
	struct io_uring_cqe *cqe;
	unsigned in_flight = 0;

	open_ring(&ring, reads.depth);
	must(io_uring_register_files(&ring, &reads.fd, 1), "io_uring_register_files");
	must(io_uring_register_buffers(&ring, &buffers, 1), "io_uring_register_buffers");

	for (unsigned i = index; i < reads.depth; i += thread_count)
		in_flight += start_read(&ring, &reads.readers[i]);
	while (in_flight > 0) {
		submit_and_wait(&ring);
		for (unsigned ready = io_uring_cq_ready(&ring); ready > 0; ready--) {
			must(io_uring_peek_cqe(&ring, &cqe), "io_uring_peek_cqe");

			struct reader *reader = io_uring_cqe_get_data(cqe);

			reader_done(reader, cqe->res);
			io_uring_cqe_seen(&ring, cqe);
			in_flight -= !start_read(&ring, reader);
		}
	}
	io_uring_queue_exit(&ring);
}

static void measure_reads(unsigned threads, void (*read_share)(unsigned index))
{
	reads_open();
	thread_count = threads;
	meter_start();
	run_threads(threads, read_share);
	meter_stop();
}

static void run_reads(void)
{
	batch = setting_positive("batch", 16);
	measure_reads(tasks_workers(), read_on_ring);
}

static void read_in_turn(unsigned index)
{
	for (unsigned i = index; i < reads.depth; i += thread_count) {
		while (reader_next(&reads.readers[i]))
			reader_pread(&reads.readers[i]);
	}
}

static void run_pread(void)
{
	measure_reads(tasks_workers(), read_in_turn);
}

static int64_t or_errno(ssize_t result)
{
	return result < 0 ? -errno : result;
}

static void run_records(void)
{
	const int fd = records_open();
	struct record record;

	meter_start();
	for (uint64_t id = 1; id <= job_count; id++) {
		record_begin(&record, id);
		record_done(&record, id, or_errno(write(fd, &record, sizeof(record))));
	}
	meter_stop();
	records_check(fd);
}

static void run_scan(void)
{
	struct scan scan;

	scan_open(&scan);
	meter_start();
	while (scan_next(&scan))
		scan_done(&scan, or_errno(read(scan.fd, scan.buffer, SCAN_SIZE)));
	meter_stop();
}

/* Reads or writes one record at a registered file's position, and returns the result. */
static int transfer(struct io_uring *ring, int opcode, int slot, struct record *record)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(ring);
	struct io_uring_cqe *cqe;

	io_uring_prep_rw(opcode, sqe, slot, record, sizeof(*record), -1);
	io_uring_sqe_set_flags(sqe, IOSQE_FIXED_FILE);
	must(io_uring_submit(ring), "io_uring_submit");
	must(io_uring_wait_cqe(ring, &cqe), "io_uring_wait_cqe");

	const int result = cqe->res;

	io_uring_cqe_seen(ring, cqe);
	return result;
}

static void run_pipe(void)
{
	struct record sent, received = {0};
	struct io_uring ring;
	int ends[2];

	must(or_errno(pipe(ends)), "pipe");
	open_ring(&ring, 1);
	must(io_uring_register_files(&ring, ends, 2), "io_uring_register_files");
	meter_start();
	for (uint64_t id = 1; id <= job_count; id++) {
		record_begin(&sent, id);
		must(transfer(&ring, IORING_OP_WRITE, 1, &sent), "write");
		record_done(&received, id, transfer(&ring, IORING_OP_READ, 0, &received));
	}
	meter_stop();
	io_uring_queue_exit(&ring);
}

const struct workload workloads[] = {
	{"chain", run_chain},
	{"reads", run_reads},
	{"pread", run_pread},
	{"records", run_records},
	{"scan", run_scan},
	{"pipe", run_pipe},
	{0},
};
