#include "request.h"

#include <stddef.h>
#include <string.h>
#include <strings.h>

static const char *const field_names[FIELD_OTHER] = {
	[FIELD_HOST] = "host",
	[FIELD_EXPECT] = "expect",
	[FIELD_RANGE] = "range",
	[FIELD_IF_RANGE] = "if-range",
	[FIELD_IF_MATCH] = "if-match",
	[FIELD_IF_NONE_MATCH] = "if-none-match",
	[FIELD_IF_UNMODIFIED_SINCE] = "if-unmodified-since",
	[FIELD_IF_MODIFIED_SINCE] = "if-modified-since",
};

static bool is_list(enum field field)
{
	return field == FIELD_IF_MATCH || field == FIELD_IF_NONE_MATCH;
}

void request_init(struct request *request)
{
	memset(request, 0, offsetof(struct request, name));
	http_parser_init(&request->parser, HTTP_REQUEST);
	request->parser.data = request;
	request->allowance = MAX_HEAD;
}

void request_fail(struct request *request, enum http_status error)
{
	request->stage = REQUEST_READY;
	request->error = error;
}

const char *request_field(const struct request *request, enum field field)
{
	if (!request->seen[field].count)
		return NULL;
	if (!is_list(field) &&
	    (request->seen[field].count > 1 || request->seen[field].length > MAX_VALUE))
		return "";
	return request->values[field];
}

/* The parser's callbacks. Each stops it by returning -1. */

static int stop(struct request *request, enum http_status error)
{
	request_fail(request, error);
	return -1;
}

static int on_begin(http_parser *parser)
{
	struct request *const request = parser->data;

	request->stage = REQUEST_IN_HEAD;
	return 0;
}

static int on_target(http_parser *parser, const char *bytes, size_t length)
{
	struct request *const request = parser->data;

	if (length > MAX_TARGET - request->target_length)
		return stop(request, HTTP_STATUS_URI_TOO_LONG);
	memcpy(request->target + request->target_length, bytes, length);
	request->target_length += length;
	return 0;
}

static int on_name(http_parser *parser, const char *bytes, size_t length)
{
	struct request *const request = parser->data;

	/* The parser lets "Name : value" pass, which a proxy might read in another way. */
	if (memchr(bytes, ' ', length))
		return stop(request, HTTP_STATUS_BAD_REQUEST);
	if (request->in_value)
		request->name_length = 0;
	request->in_value = false;
	if (request->name_length + length <= sizeof(request->name))
		memcpy(request->name + request->name_length, bytes, length);
	request->name_length += length;
	return 0;
}

static enum field field_named(const char *name, size_t length)
{
	enum field field = 0;

	while (field < FIELD_OTHER && (strlen(field_names[field]) != length ||
				       strncasecmp(field_names[field], name, length) != 0))
		field++;
	return field;
}

static void add_to_value(struct request *request, const char *bytes, size_t length)
{
	unsigned *const used = &request->seen[request->field].length;

	if (*used + length <= MAX_LIST)
		memcpy(request->values[request->field] + *used, bytes, length);
	*used += (unsigned)length;
}

static int on_value(http_parser *parser, const char *bytes, size_t length)
{
	struct request *const request = parser->data;
	const bool starts = !request->in_value;

	request->in_value = true;
	if (starts)
		request->field = field_named(request->name, request->name_length);
	if (request->field == FIELD_OTHER || request->stage != REQUEST_IN_HEAD)
		return 0;
	if (starts && request->seen[request->field].count++)
		add_to_value(request, ",", 1);
	add_to_value(request, bytes, length);
	return 0;
}

static void trim_values(struct request *request)
{
	for (enum field field = 0; field < FIELD_OTHER; field++) {
		char *const value = request->values[field];
		unsigned length = request->seen[field].length;

		if (!request->seen[field].count || length > MAX_LIST)
			continue;
		while (length && (value[length - 1] == ' ' || value[length - 1] == '\t'))
			length--;
		value[length] = '\0';
	}
}

static enum http_status head_error(const struct request *request)
{
	const http_parser *const parser = &request->parser;
	const char *const expect = request_field(request, FIELD_EXPECT);
	const unsigned hosts = request->seen[FIELD_HOST].count;

	if (parser->http_major > 1)
		return HTTP_STATUS_HTTP_VERSION_NOT_SUPPORTED;
	if (parser->http_major < 1 || hosts > 1 ||
	    (request->http_1_0 ? parser->flags & F_CHUNKED : !hosts))
		return HTTP_STATUS_BAD_REQUEST;
	for (enum field field = 0; field < FIELD_OTHER; field++)
		if (is_list(field) && request->seen[field].length > MAX_LIST)
			return HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE;
	if (parser->method != HTTP_GET && parser->method != HTTP_HEAD)
		return HTTP_STATUS_METHOD_NOT_ALLOWED;
	if (expect && strcasecmp(expect, "100-continue") != 0)
		return HTTP_STATUS_EXPECTATION_FAILED;
	return 0;
}

static int on_head_end(http_parser *parser)
{
	struct request *const request = parser->data;
	const uint64_t declared = parser->flags & F_CONTENTLENGTH ? parser->content_length : 0;

	trim_values(request);
	request->http_1_0 = parser->http_major == 1 && parser->http_minor == 0;

	const enum http_status error = head_error(request);

	if (error && error != HTTP_STATUS_METHOD_NOT_ALLOWED)
		return stop(request, error);
	if (declared > MAX_BODY)
		return stop(request, error ? error : HTTP_STATUS_PAYLOAD_TOO_LARGE);
	/* The client waits for a word from us, and no answer depends on the body. */
	if (request->seen[FIELD_EXPECT].count && (declared || parser->flags & F_CHUNKED))
		return stop(request, error);

	request->error = error;
	request->stage = REQUEST_IN_BODY;
	if (declared || parser->flags & F_CHUNKED)
		http_parser_pause(parser, 1); /* for request_feed() to change the allowance */
	return 0;
}

static int on_end(http_parser *parser)
{
	struct request *const request = parser->data;

	request->whole = true;
	request->keep_alive = http_should_keep_alive(parser) && parser->method != HTTP_CONNECT;
	return stop(request, request->error);
}

/* The parser guesses the method from its first letter, and calls nothing for a target that it
 * rejects. Even then a HEAD must get no body. */
static void note_method(struct request *request, const char *bytes, size_t length)
{
	for (size_t i = 0; i < length && request->method_length < sizeof(request->method); i++)
		if (bytes[i] != '\r' && bytes[i] != '\n')
			request->method[request->method_length++] = bytes[i];
	request->head_only = memcmp(request->method, "HEAD ", sizeof(request->method)) == 0;
}

size_t request_feed(struct request *request, const char *bytes, size_t length)
{
	static const http_parser_settings callbacks = {
		.on_message_begin = on_begin,
		.on_url = on_target,
		.on_header_field = on_name,
		.on_header_value = on_value,
		.on_headers_complete = on_head_end,
		.on_message_complete = on_end,
	};
	http_parser *const parser = &request->parser;
	size_t used = 0;

	while (used < length && request->stage != REQUEST_READY) {
		const size_t left = length - used;
		const size_t step =
			http_parser_execute(parser, &callbacks, bytes + used,
					    left < request->allowance ? left : request->allowance);

		note_method(request, bytes + used, step);
		used += step;
		request->allowance -= step;
		if (request->stage == REQUEST_READY)
			break;
		if (HTTP_PARSER_ERRNO(parser) == HPE_PAUSED) {
			http_parser_pause(parser, 0);
			request->allowance =
				MAX_BODY + 1; /* the head's last byte is still to come */
		} else if (HTTP_PARSER_ERRNO(parser) != HPE_OK) {
			request_fail(request, HTTP_STATUS_BAD_REQUEST);
		} else if (!request->allowance) {
			request_fail(request,
				     request->stage == REQUEST_IN_BODY
					     ? HTTP_STATUS_PAYLOAD_TOO_LARGE
					     : HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE);
		}
	}
	return used;
}
