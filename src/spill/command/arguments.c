/* The command line. A mistake is named by its place or its role, and never quoted: see complain().
 */
#include "spill/command/duration.h"
#include "spill/command/output.h"

#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define STORE_VARIABLE "RINGPOOL_SPILL_STORE"
#define OPERAND 1 /* what getopt_long() returns for one */

static const char help[] =
	"Usage: ringpool-spill [STORE] COMMAND [ARGUMENT]...\n"
	"Inspect and change a store of durable jobs, also while they are being run.\n"
	"\n"
	"  stats                     jobs by state, and the oldest due job's age\n"
	"  list [STATE]...           list jobs: due, claimed, delayed or set_aside\n"
	"      --handler NAME        only those for this handler\n"
	"      --limit N             at most this many\n"
	"  show ID                   show one job in full\n"
	"      --payload             only its payload, byte for byte unless to a terminal\n"
	"  submit HANDLER [PAYLOAD]  store a job and print its id; without PAYLOAD, or\n"
	"                            with -, read the payload from standard input\n"
	"      --delay TIME          not before 500ms, 30s, 5m, 1h30m or 2d from now\n"
	"  requeue ID...             make jobs that are set aside due again\n"
	"      --all                 every one, in place of IDs\n"
	"  remove ID...              delete jobs, unless they are claimed\n"
	"\n"
	"      --json                answer in JSON\n"
	"  -h, --help                show this text\n"
	"      --version             show the version\n"
	"\n"
	"STORE is $" STORE_VARIABLE " if it is left out, and is one of:\n"
	"  sqlite:PATH\n"
	"  redis://[[USER:]PASSWORD@]HOST[:PORT][/DATABASE][/STREAM]\n"
	"  mysql://USER[:PASSWORD]@HOST[:PORT]/DATABASE[/QUEUE]\n"
	"\n"
	"Exit status: 0 done, 1 the store failed, 2 a wrong command line, 3 no such job,\n"
	"4 a job's state forbids it, 5 done but the output could not be written.\n";

static const struct option options[] = {
	{"all", no_argument, NULL, 'a'},
	{"delay", required_argument, NULL, 'd'},
	{"handler", required_argument, NULL, 'n'},
	{"help", no_argument, NULL, 'h'},
	{"json", no_argument, NULL, 'j'},
	{"limit", required_argument, NULL, 'l'},
	{"payload", no_argument, NULL, 'p'},
	{"version", no_argument, NULL, 'v'},
	{0},
};

static _Noreturn void answer(const char *text)
{
	fputs(text, stdout);
	output_exit(STATUS_OK);
}

static _Noreturn void exit_with_usage(const struct command *command)
{
	if (command)
		fprintf(stderr, "Usage: ringpool-spill [STORE] %s%s\n", command->name,
			command->usage);
	fputs("Try 'ringpool-spill --help'.\n", stderr);
	exit(STATUS_USAGE);
}

#define refuse(request, ...) \
	(complain(STATUS_USAGE, __VA_ARGS__), exit_with_usage((request)->command))

static void *must_allocate(size_t count, size_t size)
{
	void *const memory = calloc(count + 1, size);

	if (!memory)
		exit(complain(STATUS_FAILED, "out of memory"));
	return memory;
}

/* ---- Operands ---- */

/* Returns a number from 1 to INT64_MAX, or 0. */
static uint64_t parse_positive(const char *text)
{
	/* strtoull() would also take spaces and a sign. It gives an overflow as UINT64_MAX. */
	const uint64_t number = text[strspn(text, "0123456789")] ? 0 : strtoull(text, NULL, 10);

	return number <= INT64_MAX ? number : 0;
}

static void take_handler(struct request *request, const char *name)
{
	if (!*name || strlen(name) > RINGPOOL_SPILL_MAX_NAME)
		refuse(request, "a handler's name must have from 1 to %d bytes",
		       RINGPOOL_SPILL_MAX_NAME);
	request->handler = name;
}

static enum job_state parse_state(const struct request *request, const char *name)
{
	for (enum job_state state = 0; state < JOB_STATES; state++)
		if (strcmp(name, state_names[state]) == 0)
			return state;
	if (strcmp(name, "aside") != 0 && strcmp(name, "set-aside") != 0)
		refuse(request, "a STATE is due, claimed, delayed or set_aside");
	return JOB_ASIDE;
}

static void take_states(struct request *request, char *const *operands, int count)
{
	for (enum job_state state = 0; state < JOB_STATES; state++)
		request->states[state] = !count;
	for (int i = 0; i < count; i++)
		request->states[parse_state(request, operands[i])] = true;
}

static void take_ids(struct request *request, char *const *operands, int count)
{
	if (request->all && count)
		refuse(request, "give either IDs or --all");
	if (!request->all && !count)
		refuse(request, "the job's ID is missing");
	request->ids = must_allocate((size_t)count, sizeof(*request->ids));
	request->id_count = (size_t)count;
	for (int i = 0; i < count; i++) {
		request->ids[i] = parse_positive(operands[i]);
		if (!request->ids[i])
			refuse(request, "an ID is a number from 1 to %lld", LLONG_MAX);
	}
}

static void read_payload(struct request *request)
{
	/* Only the pages that are filled take memory. */
	char *const bytes = must_allocate(RINGPOOL_SPILL_MAX_PAYLOAD, 1);

	if (isatty(STDIN_FILENO))
		complain(STATUS_OK, "type the payload, and end it with Ctrl-D");
	request->payload = bytes;
	request->size = fread(bytes, 1, RINGPOOL_SPILL_MAX_PAYLOAD + 1, stdin);
	if (ferror(stdin))
		exit(complain(STATUS_FAILED, "standard input: %s", strerror(errno)));
	if (request->size > RINGPOOL_SPILL_MAX_PAYLOAD)
		refuse(request, "a payload has at most %u bytes", RINGPOOL_SPILL_MAX_PAYLOAD);
}

static void take_job(struct request *request, char *const *operands, int count)
{
	if (!count)
		refuse(request, "the HANDLER is missing");
	take_handler(request, operands[0]);
	if (count == 1 || strcmp(operands[1], "-") == 0) {
		read_payload(request);
	} else {
		request->payload = operands[1];
		request->size = strlen(operands[1]);
	}
}

/* ---- The command and its store ---- */

static const struct command commands[] = {
	{"stats", "", "j", 0, NULL, STORE_READ_ONLY, run_stats},
	{"list", " [STATE]... [--handler NAME] [--limit N]", "jnl", INT_MAX, take_states,
	 STORE_READ_ONLY, run_list},
	{"show", " ID [--payload]", "jp", 1, take_ids, STORE_READ_ONLY, run_show},
	{"submit", " HANDLER [PAYLOAD] [--delay TIME]", "jd", 2, take_job, 0, run_submit},
	{"requeue", " ID... | --all", "ja", INT_MAX, take_ids, STORE_EXISTING, run_requeue},
	{"remove", " ID...", "j", INT_MAX, take_ids, STORE_EXISTING, run_remove},
};

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; name && i < ARRAY_SIZE(commands); i++)
		if (strcmp(name, commands[i].name) == 0)
			return &commands[i];
	return NULL;
}

static bool is_address(const char *text)
{
	static const char *const starts[] = {"sqlite:", "redis://", "rediss://", "mysql://",
					     "mariadb://"};

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (strncasecmp(text, starts[i], strlen(starts[i])) == 0)
			return true;
	return false;
}

/* `words` ends with NULL. Returns how many of them name the store and the command. */
static int take_command(struct request *request, char *const *words)
{
	request->command = find_command(words[0]);
	if (!request->command) {
		request->address = words[0];
		request->command = words[0] ? find_command(words[1]) : NULL;
		if (!request->command)
			refuse(request,
			       "the COMMAND must be stats, list, show, submit, requeue or remove");
		return 2;
	}

	/* Or else submit would put the address, password and all, into the environment's store. */
	while (*++words)
		if (is_address(*words))
			refuse(request, "the STORE goes before the command");
	request->address = getenv(STORE_VARIABLE);
	if (!request->address || !*request->address)
		refuse(request, "name a STORE, or set " STORE_VARIABLE);
	return 1;
}

/* ---- Options ---- */

static void take_option(struct request *request, int option, int place)
{
	switch (option) {
	case 'a':
		request->all = true;
		break;
	case 'd':
		if (!duration_parse(optarg, RINGPOOL_SPILL_MAX_DELAY, &request->delay_ns))
			refuse(request, "--delay takes a time such as 500ms, 30s, 5m, 1h30m or 2d, "
					"up to 365d");
		break;
	case 'j':
		request->json = true;
		break;
	case 'l':
		request->limit = parse_positive(optarg);
		if (!request->limit)
			refuse(request, "--limit takes a number from 1");
		break;
	case 'n':
		take_handler(request, optarg);
		break;
	case 'p':
		request->payload_only = true;
		break;
	case 'h':
	case 'v':
		break; /* answered last, so that a payload such as -hello is not taken for -h */
	case ':':
		refuse(request, "the last option needs a value");
	default:
		refuse(request,
		       "argument %d is not a known option; if it is no option, put -- first",
		       place);
	}
}

void arguments_parse(struct request *request, int argc, char **argv)
{
	char **const words = argv + 1; /* gathered over the arguments that have been read */
	bool given[UCHAR_MAX + 1] = {0};
	int count = 0, option;

	/* With the "-", operands come in their turn, whatever POSIXLY_CORRECT says. */
	*request = (struct request){.limit = UINT64_MAX};
	for (int place = 1; (option = getopt_long(argc, argv, "-:h", options, NULL)) != -1;
	     place = optind) {
		given[option] = true;
		if (option == OPERAND)
			words[count++] = optarg;
		else
			take_option(request, option, place);
	}
	while (optind < argc)
		words[count++] = argv[optind++];
	words[count] = NULL;
	if (given['h'] || given['v'])
		answer(given['h'] ? help : "ringpool-spill " VERSION "\n");

	const int taken = take_command(request, words);
	const struct command *const command = request->command;

	for (const struct option *known = options; known->name; known++)
		if (given[known->val] && !strchr(command->options, known->val))
			refuse(request, "--%s does not go with %s", known->name, command->name);
	if (request->json && request->payload_only)
		refuse(request, "give either --json or --payload");
	if (count - taken > command->max_operands)
		refuse(request, "too many arguments");
	if (command->take_operands)
		command->take_operands(request, words + taken, count - taken);
}
