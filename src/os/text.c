#include "os/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static ssize_t append(void *cookie, const char *bytes, size_t len)
{
	struct text *const text = cookie;
	const size_t needed = text->len + len + 1;

	if (needed > text->room) {
		char *const grown = needed < INT_MAX ? realloc(text->bytes, 2 * needed) : NULL;

		if (!grown) {
			text->failed = true;
			return 0;
		}
		text->bytes = grown;
		text->room = 2 * needed;
	}
	*(char *)mempcpy(text->bytes + text->len, bytes, len) = '\0';
	text->len += len;
	return (ssize_t)len;
}

FILE *text_open(struct text *text)
{
	*text = (struct text){0};
	return fopencookie(text, "w", (cookie_io_functions_t){.write = append});
}

int text_close(struct text *text, FILE *out)
{
	if (fclose(out) == 0 && !text->failed)
		return 0;
	free(text->bytes);
	text->bytes = NULL;
	return -ENOMEM;
}
