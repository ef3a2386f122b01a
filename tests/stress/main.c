/* Plays rounds, each in a process of its own, until one fails. */
#include "stress.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define ROUND_LIMIT_S 120 /* for a hang that the round itself cannot notice */

/* A run of this length comes across every feature. */
#define FULL_ROUNDS 50
#define FULL_ACTIONS 2000

static const char usage[] =
	"Usage: %s [-c | -f] [-s FIRST_SEED] [-r ROUNDS | -t SECONDS] [-a ACTIONS]\n"
	"  -c  crowded: on few CPUs, beside busy threads, at unequal priorities\n"
	"  -f  a flood: each action is one short job\n";

static uint32_t seed = 1, actions = FULL_ACTIONS;
static bool crowded, flood;

static void play(int run UNUSED)
{
	if (flood)
		play_flood(seed, actions);
	else
		play_round(seed, actions, crowded);
}

static bool round_passes(void)
{
	static const TTest test = {"round", play, __FILE__, __LINE__};
	Suite *suite = suite_create("stress");
	TCase *tests = tcase_create("stress");

	tcase_set_timeout(tests, ROUND_LIMIT_S);
	tcase_add_test(tests, &test);
	suite_add_tcase(suite, tests);

	SRunner *runner = srunner_create(suite);

	srunner_run(runner, "stress", "stress", CK_SILENT);

	const bool passed = srunner_ntests_run(runner) == 1 && srunner_ntests_failed(runner) == 0;

	if (!passed)
		srunner_print(runner, CK_NORMAL);
	srunner_free(runner);
	return passed;
}

static bool parse(const char *text, uint32_t least, uint32_t *number)
{
	char *end;
	const unsigned long long value = strtoull(text, &end, 10);

	*number = (uint32_t)value;
	return end != text && !*end && value >= least && value <= UINT32_MAX;
}

int main(int argc, char **argv)
{
	uint32_t rounds = 0, seconds = 0, played = 0;
	bool valid = true;
	struct rlimit limit;

	for (int option; valid && (option = getopt(argc, argv, "cfs:r:t:a:")) != -1;) {
		crowded |= option == 'c';
		flood |= option == 'f';
		valid = option == 'c' || option == 'f' ||
			(option == 's' && parse(optarg, 0, &seed)) ||
			(option == 'r' && parse(optarg, 1, &rounds)) ||
			(option == 't' && parse(optarg, 1, &seconds)) ||
			(option == 'a' && parse(optarg, 8, &actions));
	}
	if (!valid || optind < argc || (rounds && seconds) || (crowded && flood)) {
		fprintf(stderr, usage, argv[0]);
		return 2;
	}
	tally = mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	if (tally == MAP_FAILED || getrlimit(RLIMIT_NOFILE, &limit) != 0)
		return EXIT_FAILURE;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);

	const uint64_t end = now_ns() + seconds * RINGPOOL_MS(1000);

	for (; !played || played < rounds || now_ns() < end; played++, seed++) {
		if (!round_passes()) {
			printf("Seed %" PRIu32 " failed. To try it again: %s%s%s -a %" PRIu32
			       " -s %" PRIu32 "\n",
			       seed, argv[0], crowded ? " -c" : "", flood ? " -f" : "", actions,
			       seed);
			return EXIT_FAILURE;
		}
	}
	printf("%" PRIu32 " rounds from seed %" PRIu32 " passed: %" PRIu64 " tasks, %" PRIu64
	       " IO jobs\n",
	       played, seed - played, tally->jobs[RINGPOOL_TASK_CREW],
	       tally->jobs[RINGPOOL_IO_CREW]);
	return flood || tally_print(played >= FULL_ROUNDS && actions >= FULL_ACTIONS)
		       ? EXIT_SUCCESS
		       : EXIT_FAILURE;
}
