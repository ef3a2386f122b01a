/* The servers' command line. */
#include "server.h"

#include "demo.h"
#include "parse.h"
#include "quote.h"

#include <getopt.h>
#include <locale.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>

#define EXIT_USAGE 2
#define MAX_WORKERS 1024
#define MAX_CONNECTIONS 1000000
#define MAX_SECONDS 86400
#define SHARED_OPTIONS 6
#define FIRST_OWN_OPTION 256 /* for getopt_long(), past all letters */

static _Noreturn void help(const struct service *service)
{
	say("Usage: %s [OPTION]...%s%s\n%s\n\n"
	    "      --bind ADDR             an IPv4 or IPv6 address (127.0.0.1)\n"
	    "      --port N                0 picks a free one (%u)\n"
	    "      --workers N             IO workers (one per CPU)\n"
	    "      --max-connections N     further clients wait for their turn\n"
	    "                              (as many as the descriptor limit allows)\n"
	    "      --idle-timeout SECONDS  for a silent peer; 0 is for ever (60)\n"
	    "%s"
	    "  -h, --help                  show this text\n\n"
	    "SIGTERM or Ctrl-C finishes what is under way, then exits; a second one does\n"
	    "not wait. SIGUSR1 prints the pool's report.\n",
	    service->name, service->operand ? " " : "", service->operand ? service->operand : "",
	    service->summary, service->default_port, service->own_help ? service->own_help : "");
	exit(EXIT_SUCCESS);
}

_Noreturn void server_refuse(const char *complaint, const char *text)
{
	fprintf(stderr, "%s: %s ", server.service->name, complaint);
	print_quoted(stderr, text);
	fprintf(stderr, "\nTry '%s --help'.\n", server.service->name);
	exit(EXIT_USAGE);
}

uint32_t server_number(const char *text, uint32_t min, uint32_t max, const char *complaint)
{
	uint64_t value;

	if (parse_number(text, min, max, &value) < 0)
		server_refuse(complaint, text);
	return (uint32_t)value;
}

uint64_t server_seconds(const char *text, const char *complaint)
{
	char *end;
	const double seconds = strtod(text, &end);

	if (end == text || *end || !(seconds >= 0 && seconds <= MAX_SECONDS))
		server_refuse(complaint, text);
	return (uint64_t)(seconds * 1e9);
}

static void set_address(const char *host, uint32_t port)
{
	const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
	const size_t length = strlen(host);
	const bool brackets = host[0] == '[' && host[length - 1] == ']';
	char bare[NI_MAXHOST], digits[NI_MAXSERV];
	struct addrinfo *found;

	snprintf(bare, sizeof(bare), "%.*s", (int)length - 2 * brackets, host + brackets);
	snprintf(digits, sizeof(digits), "%u", port);
	if (getaddrinfo(bare, digits, &hints, &found) != 0)
		server_refuse("--bind takes an address such as 127.0.0.1 or ::1, not", host);
	memcpy(&server.address, found->ai_addr, found->ai_addrlen);
	server.address_size = found->ai_addrlen;
	freeaddrinfo(found);
}

static void take_options(int argc, char **argv)
{
	struct option names[SHARED_OPTIONS + MAX_OWN_OPTIONS + 1] = {
		{"bind", required_argument, NULL, 'B'},
		{"port", required_argument, NULL, 'P'},
		{"workers", required_argument, NULL, 'W'},
		{"max-connections", required_argument, NULL, 'M'},
		{"idle-timeout", required_argument, NULL, 'I'},
		{"help", no_argument, NULL, 'h'},
	};
	const struct own_option *const own = server.service->own_options;
	const char *host = "127.0.0.1";
	uint32_t port = server.service->default_port;

	for (int i = 0; i < MAX_OWN_OPTIONS && own[i].name; i++)
		names[SHARED_OPTIONS + i] =
			(struct option){own[i].name, required_argument, NULL, FIRST_OWN_OPTION + i};

	for (int option; (option = getopt_long(argc, argv, ":h", names, NULL)) != -1;) {
		const char letter[] = {'-', (char)optopt, '\0'};
		const char *const word = argv[optind - 1];

		switch (option) {
		case 'B':
			host = optarg;
			break;
		case 'P':
			port = server_number(optarg, 0, UINT16_MAX,
					     "--port takes a number from 0 to 65535, not");
			break;
		case 'W':
			server.options.io.max_workers =
				server_number(optarg, 1, MAX_WORKERS,
					      "--workers takes a number from 1 to 1024, not");
			break;
		case 'M':
			server.max_connections = server_number(
				optarg, 1, MAX_CONNECTIONS,
				"--max-connections takes a number from 1 to 1000000, not");
			break;
		case 'I':
			server.idle_timeout_ns = server_seconds(
				optarg, "--idle-timeout takes seconds from 0 to 86400, not");
			break;
		case 'h':
			help(server.service);
		case ':':
			server_refuse("a value must follow", word);
		case '?':
			server_refuse("unknown option",
				      word[0] == '-' && word[1] == '-' ? word : letter);
		default:
			*own[option - FIRST_OWN_OPTION].value = optarg;
		}
	}
	set_address(host, port);
}

void server_parse(const struct service *service, int argc, char **argv)
{
	must_have_output();
	setlocale(LC_CTYPE, "");
	server = (struct server){.service = service, .idle_timeout_ns = RINGPOOL_MS(60000)};
	ringpool_options_init(&server.options);
	server.options.name = service->name;
	take_options(argc, argv);

	if (service->operand && optind == argc)
		server_refuse("missing operand", service->operand);
	if (service->operand)
		server.operand = argv[optind++];
	if (optind < argc)
		server_refuse("extra operand", argv[optind]);
}
