/* Reading UTF-8. Unlike mbrtowc(), this is the same in every locale. */
#pragma once

#include "os/base.h"

struct character {
	uint32_t code;
	size_t size; /* 0 if the bytes are not UTF-8 */
};

/* The character at `bytes`, which is before `end`. */
static inline struct character utf8_decode(const char *bytes, const char *end)
{
	static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
	const struct character invalid = {0};
	const unsigned char first = (unsigned char)*bytes;

	if (first < 0x80)
		return (struct character){first, 1};

	const size_t size = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2;
	uint32_t code = first & (0x7fU >> size);

	if (first < 0xc0 || first >= 0xf8 || size > (size_t)(end - bytes))
		return invalid;
	for (size_t i = 1; i < size; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return invalid;
		code = code << 6 | (bytes[i] & 0x3f);
	}
	if (code < least[size] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return invalid;
	return (struct character){code, size};
}
