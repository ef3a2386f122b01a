/*
 * ringpool-outbox: each line of standard input becomes a durable job, which appends it to a file.
 *
 * A line is printed once it is stored. From then on it reaches the file at least once, however
 * often the program is killed: a run with no input finishes what the last one left.
 */
#include "demo.h"
#include "quote.h"

#include <ringpool/spill.h>

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#define READ_SIZE 65536
#define PATIENCE_S 10 /* with a store that fails */

static const char usage[] =
	"Usage: ringpool-outbox [--sync] [--shared] STORE OUT\n"
	"Stores each line of standard input, prints it, and appends it to the file OUT.\n\n"
	"  STORE     sqlite:PATH, redis://[USER:PASSWORD@]HOST:PORT/STREAM, or\n"
	"            mysql://USER[:PASSWORD]@HOST:PORT/DATABASE\n"
	"  --sync    flush OUT to the disk after each line, so that it survives a power cut too\n"
	"  --shared  let ringpool-spill change a SQLite store meanwhile\n";

struct line {
	const char *text;
	size_t size; /* without its newline */
	int result;
};

static struct ringpool_spill *spill;
static struct ringpool_group *unanswered;
static int out;
static bool sync_out, shared;

/* ---- From the store to OUT ---- */

/* A writer that died or ran out of space may have left half a line. */
static bool ends_in_mid_line(int fd)
{
	char last;

	return pread(fd, &last, 1, lseek(fd, 0, SEEK_END) - 1) == 1 && last != '\n';
}

static int append_line(const struct ringpool_spill_job *job, void *arg)
{
	flock(out, LOCK_EX); /* processes that share a stream may share the file */

	const struct iovec parts[] = {
		{"\n", ends_in_mid_line(out)}, {(void *)job->payload, job->size}, {"\n", 1}};
	const ssize_t written = writev(out, parts, 3);
	int err = written < 0                                          ? errno
		  : (size_t)written < parts[0].iov_len + job->size + 1 ? ENOSPC
								       : 0;

	(void)arg;
	flock(out, LOCK_UN);
	if (!err && sync_out && fdatasync(out))
		err = errno;
	return -err;
}

static bool keep_error(const struct ringpool_spill_job *job, void *error)
{
	*(int *)error = job->error;
	return true;
}

static bool drain(void)
{
	int error = 0;
	int64_t aside = ringpool_spill_wait_empty(spill, RINGPOOL_FOREVER);

	if (!aside)
		aside = ringpool_spill_list(spill, keep_error, &error);
	if (aside < 0)
		warnx("%s", ringpool_spill_last_error());
	if (aside > 0)
		warnx("%" PRId64
		      " lines could not be written, and stay stored for the next run: %s",
		      aside, strerror(-error));
	return !aside;
}

/* ---- From standard input to the store ---- */

static void on_answer(int result, void *arg)
{
	struct line *const line = arg;

	line->result = result;
	ringpool_group_release(unanswered);
}

static void on_store_error(int error, const char *words, void *arg)
{
	(void)error;
	(void)arg;
	warnx("%s", words);
}

/* Submits them together, so that they share a commit. Returns how many failed, and leaves those at
 * the front. */
static size_t try_to_store(struct line *lines, size_t count)
{
	size_t failed = 0;

	ringpool_group_hold(unanswered, count);
	for (struct line *line = lines; line < lines + count; line++) {
		const int result = ringpool_spill_submit_async(spill, "append", line->text,
							       line->size, on_answer, line);

		if (result != RINGPOOL_SPILL_PENDING)
			on_answer(result, line);
	}
	ringpool_group_wait(unanswered, RINGPOOL_FOREVER);

	for (const struct line *line = lines; line < lines + count; line++) {
		if (line->result == RINGPOOL_SPILL_STORED)
			fwrite(line->text, 1, line->size + 1, stdout);
		else
			lines[failed++] = *line;
	}
	if (fflush(stdout) || ferror(stdout))
		err(EXIT_FAILURE, "standard output");
	return failed;
}

/* `text` is whole lines, which one read has completed. */
static bool store_lines(const char *text, const char *end)
{
	static struct line lines[READ_SIZE];
	const double give_up = seconds_now() + PATIENCE_S;
	size_t count = 0;

	for (; text < end; text += lines[count++].size + 1)
		lines[count] = (struct line){
			.text = text, .size = (const char *)memchr(text, '\n', end - text) - text};
	while ((count = try_to_store(lines, count)) && seconds_now() < give_up)
		sleep_ms(200);
	if (count)
		warnx("lines that were not printed may not be stored: %s",
		      strerror(-lines->result));
	return !count;
}

static bool store_input(void)
{
	static char text[RINGPOOL_SPILL_MAX_PAYLOAD + 1];
	size_t held = 0; /* of a line that has not ended */

	while (held < sizeof(text)) {
		const size_t room = sizeof(text) - held;
		const ssize_t got =
			read(STDIN_FILENO, text + held, room < READ_SIZE ? room : READ_SIZE);

		if (got < 0) {
			warn("standard input");
			return false;
		}
		if (!got) {
			text[held] = '\n';
			return !held || store_lines(text, text + held + 1);
		}

		const char *const last = memrchr(text + held, '\n', got);

		held += got;
		if (last) {
			if (!store_lines(text, last + 1))
				return false;
			held -= last + 1 - text;
			memmove(text, last + 1, held);
		}
	}
	warnx("a line is longer than %u bytes; those before it are stored",
	      RINGPOOL_SPILL_MAX_PAYLOAD);
	return false;
}

/* ---- Set-up ---- */

static void parse_options(int argc, char **argv)
{
	static const struct option known[] = {{"sync", no_argument, NULL, 's'},
					      {"shared", no_argument, NULL, 'S'},
					      {"help", no_argument, NULL, 'h'},
					      {0}};
	int option;

	while ((option = getopt_long(argc, argv, "h", known, NULL)) == 's' || option == 'S')
		*(option == 's' ? &sync_out : &shared) = true;
	if (option == 'h') {
		say("%s", usage);
		exit(EXIT_SUCCESS);
	}
	if (option != -1 || argc - optind != 2) {
		fputs(usage, stderr);
		exit(2);
	}
}

static void open_out(const char *path)
{
	out = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
	if (out >= 0)
		return;
	fprintf(stderr, "%s: %m: ", program_invocation_short_name);
	print_quoted(stderr, path);
	fputc('\n', stderr);
	exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
	struct ringpool_options pool_options;
	struct ringpool_spill_options options;

	parse_options(argc, argv);
	must_have_output();
	if (fcntl(STDIN_FILENO, F_GETFD) < 0)
		err(EXIT_FAILURE, "standard input");
	ringpool_options_init(&pool_options);
	pool_options.tasks.max_workers = 1; /* jobs start in order, so now they end in order too */
	ringpool_spill_options_init(&options);
	options.mode = RINGPOOL_SPILL_ALWAYS;
	options.flags = shared ? RINGPOOL_SPILL_SHARED : 0;
	options.max_attempts = 5;
	options.retry_ns = RINGPOOL_MS(100);
	options.on_error = on_store_error;

	struct ringpool *const pool = must_create(&pool_options);

	must(ringpool_group_create(&unanswered), "group");
	if (ringpool_spill_open(&spill, pool, argv[optind], &options) < 0)
		errx(EXIT_FAILURE, "%s", ringpool_spill_last_error());
	open_out(argv[optind + 1]);
	if (ringpool_spill_register(spill, "append", append_line, NULL) < 0 ||
	    ringpool_spill_requeue(spill, RINGPOOL_SPILL_ALL) < 0 ||
	    ringpool_spill_start(spill) < 0)
		errx(EXIT_FAILURE, "%s", ringpool_spill_last_error());

	const bool done = store_input() && drain();

	if (ringpool_spill_close(spill, RINGPOOL_MS(PATIENCE_S * 1000)) < 0)
		errx(EXIT_FAILURE, "%s", ringpool_spill_last_error());
	ringpool_group_destroy(unanswered);
	finish(pool);
	return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
