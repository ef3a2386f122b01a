/* The servers' command line. */
#include "server.h"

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
#define MAX_IDLE_SECONDS 86400

static _Noreturn void help(const struct service *service)
{
	printf("Usage: %s [OPTION]...%s%s\n%s\n\n"
	       "      --bind ADDR             an IPv4 or IPv6 address (127.0.0.1)\n"
	       "      --port N                0 picks a free one (%u)\n"
	       "      --workers N             IO workers (one per CPU)\n"
	       "      --max-connections N     further clients wait for their turn\n"
	       "                              (as many as the descriptor limit allows)\n"
	       "      --idle-timeout SECONDS  for a silent peer; 0 is for ever (60)\n"
	       "  -h, --help                  show this text\n\n"
	       "SIGTERM or Ctrl-C finishes what is under way, then exits; a second one does\n"
	       "not wait. SIGUSR1 prints the pool's report.\n",
	       service->name, service->operand ? " " : "", service->operand ? service->operand : "",
	       service->summary, service->default_port);
	exit(EXIT_SUCCESS);
}

static _Noreturn void refuse(const char *complaint, const char *text)
{
	fprintf(stderr, "%s: %s ", server.service->name, complaint);
	print_quoted(stderr, text);
	fprintf(stderr, "\nTry '%s --help'.\n", server.service->name);
	exit(EXIT_USAGE);
}

static uint32_t number(uint32_t min, uint32_t max, const char *complaint)
{
	uint64_t value;

	if (parse_number(optarg, min, max, &value) < 0)
		refuse(complaint, optarg);
	return (uint32_t)value;
}

static uint64_t idle_timeout(void)
{
	char *end;
	const double seconds = strtod(optarg, &end);

	if (end == optarg || *end || !(seconds >= 0 && seconds <= MAX_IDLE_SECONDS))
		refuse("--idle-timeout takes seconds from 0 to 86400, not", optarg);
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
		refuse("--bind takes an address such as 127.0.0.1 or ::1, not", host);
	memcpy(&server.address, found->ai_addr, found->ai_addrlen);
	server.address_size = found->ai_addrlen;
	freeaddrinfo(found);
}

static void take_options(int argc, char **argv)
{
	static const struct option names[] = {
		{"bind", required_argument, NULL, 'B'},
		{"port", required_argument, NULL, 'P'},
		{"workers", required_argument, NULL, 'W'},
		{"max-connections", required_argument, NULL, 'M'},
		{"idle-timeout", required_argument, NULL, 'I'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	const char *host = "127.0.0.1";
	uint32_t port = server.service->default_port;

	for (int option; (option = getopt_long(argc, argv, ":h", names, NULL)) != -1;) {
		const char letter[] = {'-', (char)optopt, '\0'};
		const char *const word = argv[optind - 1];

		switch (option) {
		case 'B':
			host = optarg;
			break;
		case 'P':
			port = number(0, UINT16_MAX, "--port takes a number from 0 to 65535, not");
			break;
		case 'W':
			server.options.io.max_workers = number(
				1, MAX_WORKERS, "--workers takes a number from 1 to 1024, not");
			break;
		case 'M':
			server.max_connections =
				number(1, MAX_CONNECTIONS,
				       "--max-connections takes a number from 1 to 1000000, not");
			break;
		case 'I':
			server.idle_timeout_ns = idle_timeout();
			break;
		case 'h':
			help(server.service);
		case ':':
			refuse("a value must follow", word);
		default:
			refuse("unknown option", word[0] == '-' && word[1] == '-' ? word : letter);
		}
	}
	set_address(host, port);
}

void server_parse(const struct service *service, int argc, char **argv)
{
	setlocale(LC_CTYPE, "");
	server = (struct server){.service = service, .idle_timeout_ns = RINGPOOL_MS(60000)};
	ringpool_options_init(&server.options);
	server.options.name = service->name;
	take_options(argc, argv);

	if (service->operand && optind == argc)
		refuse("missing operand", service->operand);
	if (service->operand)
		server.operand = argv[optind++];
	if (optind < argc)
		refuse("extra operand", argv[optind]);
}
