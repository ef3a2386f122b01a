#include "options.h"

#include "parse.h"
#include "report.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_DEPTH 1024
#define MAX_BUFFERS (UINT64_C(256) << 20)

struct options options = {.depth = 16, .block_size = (size_t)256 << 10};

static const char help[] =
	"Usage: ringpool-cp [OPTION]... SRC DST\n"
	"       ringpool-cp [OPTION]... SRC... DIRECTORY\n"
	"Copy files through io_uring. A file gets its name only once it is complete.\n"
	"\n"
	"  -r, -R, --recursive    copy directories; copy symbolic links as links\n"
	"  -v, --verbose          name each copy\n"
	"      --depth N          reads and writes in flight per worker, 1 to 1024 (16)\n"
	"      --block-size SIZE  bytes in each, such as 64k or 1M (256K);\n"
	"                         N times SIZE is at most 256M\n"
	"      --sync             flush the copies to storage before finishing\n"
	"  -h, --help             show this text\n"
	"      --version          show the version\n";

static _Noreturn void answer(const char *text)
{
	fputs(text, stdout);
	exit(report_finish());
}

static _Noreturn void refuse(const char *format, const char *text)
{
	report_error(0, format, text);
	fputs("Try 'ringpool-cp --help'.\n", stderr);
	exit(EXIT_FAILURE);
}

static void take_option(int option, const char *word)
{
	const char letter[] = {'-', (char)optopt, '\0'};
	uint64_t value;

	switch (option) {
	case 'r':
	case 'R':
		options.recursive = true;
		break;
	case 'v':
		options.verbose = true;
		break;
	case 'S':
		options.sync = true;
		break;
	case 'D':
		if (parse_number(optarg, 1, MAX_DEPTH, &value) < 0)
			refuse("--depth takes a number from 1 to 1024, not %s", optarg);
		options.depth = (unsigned)value;
		break;
	case 'B':
		if (parse_size(optarg, 1, MAX_BUFFERS, &value) < 0)
			refuse("--block-size takes a size from 1 to 256M, not %s", optarg);
		options.block_size = value;
		break;
	case 'h':
		answer(help);
	case 'V':
		answer("ringpool-cp " VERSION "\n");
	case ':':
		refuse("option %s needs a value", word);
	default:
		refuse("unknown option %s", word[0] == '-' && word[1] == '-' ? word : letter);
	}
}

void options_parse(int argc, char **argv)
{
	static const struct option names[] = {
		{"recursive", no_argument, NULL, 'r'},
		{"verbose", no_argument, NULL, 'v'},
		{"sync", no_argument, NULL, 'S'},
		{"depth", required_argument, NULL, 'D'},
		{"block-size", required_argument, NULL, 'B'},
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, 'V'},
		{0},
	};
	int option;

	while ((option = getopt_long(argc, argv, ":rRvh", names, NULL)) != -1)
		take_option(option, argv[optind - 1]);

	if ((uint64_t)options.depth * options.block_size > MAX_BUFFERS)
		refuse("--depth times --block-size is more than 256M; lower one of them", NULL);
	if (argc - optind < 1)
		refuse("missing source and target", NULL);
	if (argc - optind < 2)
		refuse("missing target after %s", argv[optind]);

	options.sources = argv + optind;
	options.source_count = (unsigned)(argc - optind - 1);
	options.target = argv[argc - 1];
}
