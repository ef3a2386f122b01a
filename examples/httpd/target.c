#include "target.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define INDEX "index.html"
#define UTF8 "; charset=utf-8"

static int hex_digit(char c)
{
	if (!isxdigit((unsigned char)c))
		return -1;
	return c <= '9' ? c - '0' : (c | 0x20) - 'a' + 10;
}

static enum http_status decode_path(struct target *target, const char *text, const char *end)
{
	char *out = target->path;

	while (text < end) {
		char c = *text++;

		if (c == '%') {
			if (end - text < 2 || hex_digit(text[0]) < 0 || hex_digit(text[1]) < 0)
				return HTTP_STATUS_BAD_REQUEST;
			c = (char)(hex_digit(text[0]) * 16 + hex_digit(text[1]));
			text += 2;
		}
		if (!c)
			return HTTP_STATUS_BAD_REQUEST;
		if (out == target->path + sizeof(target->path) - sizeof(INDEX))
			return HTTP_STATUS_URI_TOO_LONG;
		if (c != '/' || out > target->path)
			*out++ = c;
	}
	*out = '\0';
	target->index = out == target->path || out[-1] == '/';
	if (target->index)
		memcpy(out, INDEX, sizeof(INDEX));
	return 0;
}

enum http_status target_parse(struct target *target, const char *text, size_t length)
{
	struct http_parser_url url = {0};

	if (http_parser_parse_url(text, length, false, &url) != 0 || *text == '*')
		return HTTP_STATUS_BAD_REQUEST;

	const char *const path = text + url.field_data[UF_PATH].off;

	target->query = text + url.field_data[UF_QUERY].off;
	target->query_length = url.field_data[UF_QUERY].len;
	return decode_path(target, path, path + url.field_data[UF_PATH].len);
}

static bool read_number(const char *text, const char *end, uint32_t max, uint32_t *number)
{
	const char *next = text;

	for (*number = 0; next < end && isdigit((unsigned char)*next); next++) {
		const uint64_t value = *number * UINT64_C(10) + (unsigned)(*next - '0');

		*number = value < max ? (uint32_t)value : max;
	}
	return next > text && (next == end || *next == '&');
}

bool target_number(const struct target *target, const char *name, uint32_t max, uint32_t *number)
{
	const char *const query = target->query;
	const size_t length = strlen(name);

	for (size_t at = 0; at + length < target->query_length; at++)
		if ((!at || query[at - 1] == '&') && memcmp(query + at, name, length) == 0 &&
		    query[at + length] == '=')
			return read_number(query + at + length + 1, query + target->query_length,
					   max, number);
	return false;
}

const char *target_type(const struct target *target)
{
	static const struct {
		const char *suffix, *type;
	} types[] = {
		{".html", "text/html" UTF8},
		{".htm", "text/html" UTF8},
		{".css", "text/css" UTF8},
		{".js", "text/javascript" UTF8},
		{".mjs", "text/javascript" UTF8},
		{".txt", "text/plain" UTF8},
		{".md", "text/markdown" UTF8},
		{".csv", "text/csv" UTF8},
		{".json", "application/json"},
		{".xml", "application/xml"},
		{".pdf", "application/pdf"},
		{".wasm", "application/wasm"},
		{".zip", "application/zip"},
		{".gz", "application/gzip"},
		{".png", "image/png"},
		{".jpg", "image/jpeg"},
		{".jpeg", "image/jpeg"},
		{".gif", "image/gif"},
		{".webp", "image/webp"},
		{".avif", "image/avif"},
		{".svg", "image/svg+xml"},
		{".ico", "image/vnd.microsoft.icon"},
		{".mp3", "audio/mpeg"},
		{".mp4", "video/mp4"},
		{".webm", "video/webm"},
		{".woff", "font/woff"},
		{".woff2", "font/woff2"},
	};
	const char *const suffix = strrchr(target->path, '.');

	for (size_t i = 0; suffix && i < sizeof(types) / sizeof(*types); i++)
		if (strcasecmp(suffix, types[i].suffix) == 0)
			return types[i].type;
	return "application/octet-stream";
}
