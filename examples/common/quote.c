#include "quote.h"

#include <string.h>
#include <wchar.h>
#include <wctype.h>

static void print_escaped(FILE *out, unsigned char byte)
{
	static const char special[] = "\n\r\t\\'", letters[] = "nrt\\'";
	const char *found = strchr(special, byte);

	if (found)
		fprintf(out, "\\%c", letters[found - special]);
	else
		fprintf(out, "\\%03o", byte);
}

void print_quoted(FILE *out, const char *text)
{
	const char *const end = text + strlen(text);

	fputc('\'', out);
	while (text < end) {
		const size_t left = (size_t)(end - text);
		mbstate_t state = {0};
		wchar_t wide;
		const size_t length = mbrtowc(&wide, text, left, &state);

		if (length > left || !iswprint((wint_t)wide) || wide == L'\\' || wide == L'\'') {
			print_escaped(out, (unsigned char)*text++);
		} else {
			fwrite(text, 1, length, out);
			text += length;
		}
	}
	fputc('\'', out);
}
