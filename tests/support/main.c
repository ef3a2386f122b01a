/* Runs the tests that have registered themselves. CK_RUN_SUITE picks one suite. */
#include "harness.h"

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
	const char *base = last_part(file);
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

int main(void)
{
	srunner_run_all(runner, CK_ENV);

	/* A misspelt suite runs nothing, which must not pass. */
	const bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;

	srunner_free(runner);
	return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
