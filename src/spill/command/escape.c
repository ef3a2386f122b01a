#include "spill/command/escape.h"

#include "os/utf8.h"

#include <langinfo.h>
#include <string.h>
#include <wchar.h>

/* Returns the letter that follows the backslash, in JSON as in C, or 0. */
static char short_escape(uint32_t code)
{
	static const char letters[] = {['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't', ['\\'] = '\\'};

	return code < sizeof(letters) ? letters[code] : 0;
}

/* ---- For people ---- */

/* Returns the columns that a character takes, or -1 if it must be escaped. */
static int width_of(struct character character)
{
	/* The C library calls these printable, but they are unseen, end a line or turn it around.
	 */
	static const uint32_t unseen[][2] = {
		{0x00ad, 0x00ad}, {0x061c, 0x061c}, {0x180e, 0x180e},
		{0x200b, 0x200f}, {0x2028, 0x202e}, {0x2060, 0x206f},
		{0xfeff, 0xfeff}, {0xfff9, 0xfffb}, {0xe0000, 0xe007f},
	};
	const uint32_t code = character.code;

	if (code < 0x80)
		return code >= ' ' && code <= '~' && code != '\\' ? 1 : -1;
	/* To a terminal with another encoding, a byte within a character may be a C1 control. */
	if (strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(unseen); i++)
		if (code >= unseen[i][0] && code <= unseen[i][1])
			return -1;
	return wcwidth((wchar_t)code);
}

/* Prints a character, or the escape for one byte, and moves past it. Returns its columns. */
static size_t print_next(FILE *out, const char **bytes, const char *end, bool escape_space)
{
	const struct character character = utf8_decode(*bytes, end);
	const int width = escape_space && character.code == ' ' ? -1 : width_of(character);

	if (width >= 0) {
		fwrite(*bytes, 1, character.size, out);
		*bytes += character.size;
		return (size_t)width;
	}

	const unsigned char byte = (unsigned char)*(*bytes)++;

	if (short_escape(byte)) {
		fprintf(out, "\\%c", short_escape(byte));
		return 2;
	}
	fprintf(out, "\\x%02x", byte);
	return 4;
}

void escape_text(FILE *out, const char *bytes, size_t size, size_t max_columns)
{
	const char *const end = bytes + size;

	/* An accent takes no column, but counts as one, or there would be no bound on them. */
	for (size_t used = 0; bytes < end && used < max_columns;)
		used += max_u64(print_next(out, &bytes, end, false), 1);
	if (bytes < end)
		fputs("...", out);
}

void escape_cell(FILE *out, const char *text, size_t columns)
{
	const char *const end = text + strlen(text);
	size_t used = 0;

	while (text < end)
		used += print_next(out, &text, end, true);
	fprintf(out, "%*s", (int)sub_or_zero(columns, used), "");
}

/* ---- For programs ---- */

static bool is_utf8(const char *bytes, const char *end)
{
	size_t size = 1;

	while (bytes < end && (size = utf8_decode(bytes, end).size))
		bytes += size;
	return size;
}

static void print_json_text(FILE *out, const char *bytes, const char *end)
{
	while (bytes < end) {
		const struct character character = utf8_decode(bytes, end);
		const uint32_t code = character.code;

		if (code == '"')
			fputs("\\\"", out);
		else if (short_escape(code))
			fprintf(out, "\\%c", short_escape(code));
		else if (code >= ' ' && code <= '~')
			putc((int)code, out);
		else if (code < 0x10000)
			fprintf(out, "\\u%04x", code);
		else
			fprintf(out, "\\u%04x\\u%04x", 0xd800 + ((code - 0x10000) >> 10),
				0xdc00 + (code & 0x3ff));
		bytes += character.size;
	}
}

static void print_base64(FILE *out, const char *bytes, size_t size)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

	for (size_t at = 0; at < size; at += 3) {
		const size_t count = min_u64(size - at, 3);
		uint32_t bits = 0;

		for (size_t i = 0; i < count; i++)
			bits |= (uint32_t)(unsigned char)bytes[at + i] << (16 - 8 * i);
		for (size_t i = 0; i < 4; i++)
			putc(i <= count ? digits[bits >> (18 - 6 * i) & 63] : '=', out);
	}
}

void escape_json(FILE *out, const char *name, const char *bytes, size_t size)
{
	if (is_utf8(bytes, bytes + size)) {
		fprintf(out, "\"%s\": \"", name);
		print_json_text(out, bytes, bytes + size);
	} else {
		fprintf(out, "\"%s_base64\": \"", name);
		print_base64(out, bytes, size);
	}
	putc('"', out);
}
