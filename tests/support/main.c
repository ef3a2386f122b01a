/* Runs the tests that have registered themselves. CK_RUN_SUITE picks one suite. */
#include "harness.h"

#include <stdarg.h>
#include <stdio.h>

/* Check scales this by CK_TIMEOUT_MULTIPLIER. It is above hang_ns(), whose message says more. */
#define TEST_LIMIT_S 30

static SRunner *runner;

/* A file's constructors run together, so a new file name starts a new suite. */
static TCase *case_for(const char *file)
{
	static struct {
		const char *file;
		char name[64];
	} suites[256], *last;
	static TCase *tests;

	if (last && strcmp(last->file, file) == 0)
		return tests;

	last = last ? last + 1 : suites;
	if (last == suites + LENGTH(suites))
		abort();
	const char *base = basename(file);
	last->file = file;
	(void)snprintf(last->name, sizeof(last->name), "%.*s", (int)strcspn(base, "."), base);

	Suite *suite = suite_create(last->name);
	tests = tcase_create(last->name);
	tcase_set_timeout(tests, TEST_LIMIT_S);
	suite_add_tcase(suite, tests);
	if (!runner)
		runner = srunner_create(NULL);
	srunner_add_suite(runner, suite);
	return tests;
}

void register_test(const TTest *test, int runs)
{
	tcase_add_loop_test(case_for(test->file), test, 0, runs);
}

void fail_at(const char *file, int line, const char *format, ...)
{
	char message[3072]; /* Check drops messages over 4 KiB. */
	va_list args;

	va_start(args, format);
	(void)vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	ck_abort_msg("%s:%d: %s", basename(file), line, message);
	abort();
}

void require_eq_at(int64_t actual, int64_t expected, const char *what, const char *file, int line)
{
	if (actual != expected)
		fail_at(file, line, "%s is %" PRId64 ", not %" PRId64, what, actual, expected);
}

void require_text_at(const char *text, const char *part, const char *file, int line)
{
	if (!strstr(text, part))
		fail_at(file, line, "no \"%s\" in \"%s\"", part, text);
}

int main(void)
{
	srunner_run_all(runner, CK_ENV);

	/* A misspelt suite runs nothing, which must not pass. */
	const bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;

	srunner_free(runner);
	return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
