/*
 * A libFuzzer target for the part of ringpool-httpd that does no IO.
 *
 * An input is a plan of 8 bytes, and then what a client sends on one connection. In that, "^" and
 * the byte N after it stand for 2^(N % 16) more of the byte before, so a short input reaches every
 * limit.
 */
#include "date.h"
#include "head.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_STREAM (2 * (MAX_HEAD + MAX_BODY))
#define MAX_PIECE 256
#define NOW 1000000000 /* between the times of the planned files */
#define COUNT(array) (sizeof(array) / sizeof(*(array)))

#define REQUIRE(condition) ((condition) ? (void)0 : broken(__LINE__, #condition))

struct plan {
	uint8_t pieces[6]; /* their lengths less one, used in turn */
	uint8_t size, time;
};

static _Noreturn void broken(int line, const char *condition)
{
	fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, line, condition);
	abort();
}

/* Of exactly that size, so that AddressSanitizer sees a step past either end. */
static char *allocate(size_t size)
{
	char *const bytes = malloc(size);

	REQUIRE(bytes);
	return bytes;
}

static bool starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

/* Requests */

static size_t expand(char *stream, const uint8_t *data, size_t size)
{
	size_t length = 0;

	for (size_t i = 0; i < size && length < MAX_STREAM; i++) {
		if (data[i] != '^' || !length || i + 1 == size) {
			stream[length++] = (char)data[i];
			continue;
		}

		const size_t wanted = (size_t)1 << data[++i] % 16;
		const size_t more = wanted < MAX_STREAM - length ? wanted : MAX_STREAM - length;

		memset(stream + length, stream[length - 1], more);
		length += more;
	}
	return length;
}

static size_t feed(struct request *request, const char *bytes, size_t length)
{
	const size_t used = request_feed(request, bytes, length);

	REQUIRE(used == length || (used < length && request->stage == REQUEST_READY));
	return used;
}

static size_t feed_in_pieces(struct request *request, const char *bytes, size_t length,
			     const struct plan *plan)
{
	static char buffer[MAX_PIECE];
	size_t used = 0;

	for (size_t turn = 0; used < length && request->stage != REQUEST_READY; turn++) {
		const size_t wanted = 1U + plan->pieces[turn % COUNT(plan->pieces)];
		const size_t size = wanted < length - used ? wanted : length - used;

		/* Each piece overwrites the last, as a receive buffer is used again. */
		used += feed(request, memcpy(buffer + MAX_PIECE - size, bytes + used, size), size);
	}
	return used;
}

static void check_request(const struct request *request, size_t used)
{
	REQUIRE(used <= MAX_HEAD + MAX_BODY + 1);
	if (request->stage != REQUEST_READY)
		return;
	REQUIRE(!request->error || (request->error >= 400 && request->error <= 505));
	REQUIRE(request->whole || !request->keep_alive);
	REQUIRE(used || !request->whole);
	if (request->error)
		return;
	REQUIRE(request->parser.method == (request->head_only ? HTTP_HEAD : HTTP_GET));
	REQUIRE(request->target_length && request->target_length <= MAX_TARGET);
	REQUIRE(request->http_1_0 || request_field(request, FIELD_HOST));
	for (enum field field = 0; field < FIELD_OTHER; field++) {
		const char *const value = request_field(request, field);

		REQUIRE(!value || (strlen(value) <= MAX_LIST && !strpbrk(value, "\r\n")));
	}
}

static void check_same(const struct request *one, const struct request *other)
{
	REQUIRE(one->stage == other->stage);
	if (one->stage != REQUEST_READY)
		return;
	/* A target that is both too long and malformed has earned either answer. */
	REQUIRE(one->error == other->error || (one->error == HTTP_STATUS_BAD_REQUEST &&
					       other->error == HTTP_STATUS_URI_TOO_LONG));
	REQUIRE(one->whole == other->whole && one->keep_alive == other->keep_alive);
	REQUIRE(one->head_only == other->head_only && one->http_1_0 == other->http_1_0);
	if (one->error)
		return;
	REQUIRE(one->target_length == other->target_length);
	REQUIRE(memcmp(one->target, other->target, one->target_length) == 0);
	for (enum field field = 0; field < FIELD_OTHER; field++) {
		const char *const a = request_field(one, field);
		const char *const b = request_field(other, field);

		REQUIRE(a && b ? strcmp(a, b) == 0 : a == b);
	}
}

/* Targets */

/* Decodes a target that starts with a slash in another way, and compares. */
static void check_decoding(const struct target *target, const char *text, size_t length)
{
	static char decoded[MAX_TARGET + sizeof("index.html")];
	char *out = decoded;

	for (size_t i = 0; i < length && text[i] != '?' && text[i] != '#'; i++, out++) {
		*out = text[i];
		if (*out == '%') {
			REQUIRE(i + 2 < length);
			*out = (char)strtol((char[]){text[i + 1], text[i + 2], '\0'}, NULL, 16);
			i += 2;
		}
		REQUIRE(*out);
	}
	REQUIRE(out > decoded && target->index == (out[-1] == '/'));
	*put(out, target->index ? "index.html" : "") = '\0';
	REQUIRE(strcmp(target->path, decoded + strspn(decoded, "/")) == 0);
}

static void check_target(const struct target *target, const char *text, size_t length)
{
	uint32_t number;

	REQUIRE(memchr(target->path, '\0', sizeof(target->path)));
	REQUIRE(*target->path && *target->path != '/');
	REQUIRE(target->query >= text && target->query + target->query_length <= text + length);
	REQUIRE(!target->query_length || target->query[-1] == '?');
	REQUIRE(!target_number(target, "ms", 10000, &number) || number <= 10000);
	if (*text == '/')
		check_decoding(target, text, length);
}

/* Replies */

/* A client that follows the redirection must reach that directory's index, on this host. */
static void check_location(const char *location, const struct target *directory)
{
	static struct target next;
	const size_t length = strcspn(location, "\r");
	const size_t path_length = strlen(directory->path);

	REQUIRE(location[0] == '/' && location[1] != '/' && !memchr(location, '\\', length));
	REQUIRE(!memchr(location, ' ', length) && !memchr(location, '#', length));
	if (path_length + sizeof("/index.html") > sizeof(next.path))
		return;
	REQUIRE(target_parse(&next, location, length) == 0);
	REQUIRE(strncmp(next.path, directory->path, path_length) == 0);
	REQUIRE(strcmp(next.path + path_length, "/index.html") == 0);
	REQUIRE(!next.query_length == !directory->query_length);
}

/* Only these fields, each at most once, so a client cannot have added a line. */
static void check_lines(const char *text)
{
	static const char *const names[] = {
		"Date: ",  "Content-Type: ",  "Content-Length: ", "Content-Range: ",
		"ETag: ",  "Last-Modified: ", "Accept-Ranges: ",  "Location: ",
		"Allow: ", "Retry-After: ",   "Connection: ",
	};
	unsigned seen = 0;

	for (;;) {
		while (*text >= ' ' && *text <= '~')
			text++;
		REQUIRE(starts_with(text, "\r\n"));
		text += 2;
		if (strcmp(text, "\r\n") == 0)
			return;

		size_t i = 0;

		while (i < COUNT(names) && !starts_with(text, names[i]))
			i++;
		REQUIRE(i < COUNT(names) && !(seen & 1U << i));
		seen |= 1U << i;
	}
}

/* A client's parser must read what was meant. */
static void check_meaning(const struct head *head, const char *text, size_t length)
{
	static const http_parser_settings no_callbacks;
	http_parser parser;

	http_parser_init(&parser, HTTP_RESPONSE);
	/* Without the last byte, at which it would begin on the next reply. */
	REQUIRE(http_parser_execute(&parser, &no_callbacks, text, length - 1) == length - 1);
	REQUIRE(HTTP_PARSER_ERRNO(&parser) == HPE_OK && parser.status_code == head->status);
	REQUIRE(!(parser.flags & F_CONNECTION_CLOSE) == head->keep_alive);
	REQUIRE(head->status == HTTP_STATUS_NOT_MODIFIED ? !(parser.flags & F_CONTENTLENGTH)
							 : parser.content_length == head->length);
}

static void check_head(const struct head *head)
{
	const size_t room = head_room(head);
	char *const text = allocate(room + 1);
	const size_t length = (size_t)(head_write(head, text) - text);

	REQUIRE(length <= room);
	text[length] = '\0';
	REQUIRE(strlen(text) == length && starts_with(text, "HTTP/1.1 "));
	check_lines(text);
	check_meaning(head, text, length);

	const char *const location = strstr(text, "\r\nLocation: ");

	REQUIRE(!location == !head->directory);
	if (location)
		check_location(location + strlen("\r\nLocation: "), head->directory);
	if (head->status == HTTP_STATUS_PARTIAL_CONTENT) {
		char range[96];

		REQUIRE(head->part);
		snprintf(range, sizeof(range),
			 "\r\nContent-Range: bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64 "\r\n",
			 head->part->offset, head->part->offset + head->length - 1,
			 head->part->size);
		REQUIRE(strstr(text, range));
	}
	free(text);
}

static void check_part(const struct part *part, enum http_status status,
		       const struct request *request)
{
	const char *const range = request_field(request, FIELD_RANGE);
	const char *const wanted = request_field(request, FIELD_IF_MATCH);

	REQUIRE(part->offset <= part->size && part->length <= part->size - part->offset);
	REQUIRE(part->version.modified >= 0 && part->version.modified <= NOW);
	REQUIRE(strlen(part->version.etag) < sizeof(part->version.etag));
	if (status == HTTP_STATUS_PRECONDITION_FAILED) {
		REQUIRE(wanted ? strcmp(wanted, "*") != 0 && strcmp(wanted, part->version.etag) != 0
			       : request_field(request, FIELD_IF_UNMODIFIED_SINCE) != NULL);
		return;
	}
	REQUIRE(!wanted || strcmp(wanted, "*") == 0 || strstr(wanted, part->version.etag));
	if (status == HTTP_STATUS_NOT_MODIFIED) {
		REQUIRE(request_field(request, FIELD_IF_NONE_MATCH) ||
			request_field(request, FIELD_IF_MODIFIED_SINCE));
		return;
	}
	if (status == HTTP_STATUS_OK) {
		REQUIRE(part->length == part->size);
		return;
	}
	REQUIRE(range && !request->head_only);

	const char *const from = range + strlen("bytes=");
	const char *const to = strchr(from, '-') + 1;
	const uint64_t first = *from == '-' ? 0 : strtoull(from, NULL, 10);
	const uint64_t last = *to ? strtoull(to, NULL, 10) : UINT64_MAX;
	const uint64_t end = part->offset + part->length;

	if (status == HTTP_STATUS_RANGE_NOT_SATISFIABLE) {
		REQUIRE(first >= part->size || (*from == '-' && !last));
		return;
	}
	REQUIRE(status == HTTP_STATUS_PARTIAL_CONTENT && part->length);
	if (*from == '-')
		REQUIRE(end == part->size && part->length == (last < end ? last : end));
	else
		REQUIRE(part->offset == first &&
			end - 1 == (last < part->size ? last : part->size - 1));
}

/* Whatever is read as a date means the same once it is written as we write dates. */
static void check_date(const char *text)
{
	char written[DATE_SIZE];
	time_t date, again;

	if (!text || !date_parse(text, NOW, &date) || date < 0)
		return;
	*put_date(written, date) = '\0';
	REQUIRE(date_parse(written, NOW, &again) && again == date);
}

static struct stat planned_file(const struct plan *plan)
{
	static const off_t sizes[] = {1000, 0, 1, 2, UINT32_MAX, INT64_C(1) << 32, INT64_MAX};
	static const struct timespec times[] = {
		{784111777, 0},    {0, 0},         {-1, 999999999},        {951782400, 1},
		{253402300799, 0}, {INT64_MIN, 0}, {INT64_MAX, 999999999}, {253402300800, 0},
	};

	return (struct stat){.st_size = sizes[plan->size % COUNT(sizes)],
			     .st_mtim = times[plan->time % COUNT(times)]};
}

/* Every reply that it could get, whatever its path turns out to name. */
static void check_replies(const struct request *request, const struct plan *plan)
{
	static struct target target;
	const struct stat file = planned_file(plan);
	struct head head = {
		.status = request->error,
		.keep_alive = request->keep_alive,
		.http_1_0 = request->http_1_0,
		.now = file.st_mtime,
		.type = "text/plain",
	};

	if (request->error) {
		check_head(&head);
		return;
	}

	char *const text =
		memcpy(allocate(request->target_length), request->target, request->target_length);
	const enum http_status error = target_parse(&target, text, request->target_length);

	REQUIRE(!error || error == HTTP_STATUS_BAD_REQUEST || error == HTTP_STATUS_URI_TOO_LONG);
	head.status = error ? error : HTTP_STATUS_SERVICE_UNAVAILABLE;
	check_head(&head);
	if (!error) {
		struct head redirection = head;
		struct part part;

		check_target(&target, text, request->target_length);
		redirection.status = HTTP_STATUS_MOVED_PERMANENTLY;
		redirection.directory = &target;
		if (!target.index)
			check_head(&redirection);

		check_date(request_field(request, FIELD_IF_UNMODIFIED_SINCE));
		head.status = part_select(&part, request, &file, NOW);
		REQUIRE(part.size == (uint64_t)file.st_size);
		check_part(&part, head.status, request);
		head.part = &part;
		head.type = target_type(&target);
		head.length = part.length;
		check_head(&head);
	}
	free(text);
}

/* NOLINTBEGIN(readability-identifier-naming): libFuzzer's name */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
/* NOLINTEND(readability-identifier-naming) */
{
	static char stream[MAX_STREAM];
	static struct request at_once, in_pieces;
	struct plan plan;

	if (size < sizeof(plan))
		return 0;
	memcpy(&plan, data, sizeof(plan));

	const size_t length = expand(stream, data + sizeof(plan), size - sizeof(plan));

	for (size_t start = 0; start < length;) {
		/* The two differ if either reads what request_init() leaves unset. */
		request_init(memset(&at_once, 'x', sizeof(at_once)));
		request_init(memset(&in_pieces, '\n', sizeof(in_pieces)));

		const size_t used = feed(&at_once, stream + start, length - start);
		const size_t pieced =
			feed_in_pieces(&in_pieces, stream + start, length - start, &plan);

		check_request(&at_once, used);
		check_request(&in_pieces, pieced);
		check_same(&at_once, &in_pieces);
		if (at_once.stage == REQUEST_READY)
			check_replies(&at_once, &plan);
		if (!at_once.whole)
			break;
		REQUIRE(used == pieced);
		start += used;
	}
	return 0;
}
