#include "options.h"

#include "parse.h"
#include "report.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_DEPTH 1024
#define MAX_BUFFERS (UINT64_C(256) << 20)

#define PRESERVE_BASICS (PRESERVE_MODE | PRESERVE_OWNERSHIP | PRESERVE_TIMESTAMPS)
#define PRESERVE_ALL (PRESERVE_BASICS | PRESERVE_LINKS | PRESERVE_XATTR)

struct options options = {.dereference = true, .depth = 16, .block_size = (size_t)256 << 10};

static bool context_required;

static const char help[] =
	"Usage: ringpool-cp [OPTION]... SRC DST\n"
	"       ringpool-cp [OPTION]... SRC... DIRECTORY\n"
	"Copy files through io_uring. A file gets its name only once it is complete.\n"
	"\n"
	"  -a, --archive             the same as -dR --preserve=all\n"
	"  -d                        the same as -P --preserve=links\n"
	"  -f, --force               replace a target that cannot be opened\n"
	"  -n, --no-clobber          leave existing files alone, even with -f\n"
	"  -p                        the same as --preserve=mode,ownership,timestamps\n"
	"      --preserve[=LIST]     keep these: mode, ownership, timestamps, links,\n"
	"                            xattr, all; without a list, the same as -p\n"
	"      --no-preserve=LIST    do not keep these\n"
	"  -P, --no-dereference      copy symbolic links as links\n"
	"  -r, -R, --recursive       copy directories; implies -P\n"
	"  -T, --no-target-directory copy to DST itself, never into it\n"
	"  -v, --verbose             name each copy\n"
	"      --depth N             requests in flight per worker, 1 to 1024 (16)\n"
	"      --block-size SIZE     bytes in each, such as 64k or 1M (256K);\n"
	"                            N times SIZE is at most 256M\n"
	"      --sync                flush the copies to storage before finishing\n"
	"  -h, --help                show this text\n"
	"      --version             show the version\n";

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

/* A word may be cut short, as with cp. No two begin alike. */
static bool abbreviates(const char *word, const char *name)
{
	return *word && strncmp(word, name, strlen(word)) == 0;
}

static int attribute_bits(const char *word)
{
	static const struct {
		const char *name;
		int bits;
	} attributes[] = {
		{"mode", PRESERVE_MODE},
		{"ownership", PRESERVE_OWNERSHIP},
		{"timestamps", PRESERVE_TIMESTAMPS},
		{"links", PRESERVE_LINKS},
		{"xattr", PRESERVE_XATTR},
		{"context", 0},
		{"all", PRESERVE_ALL},
	};

	for (size_t i = 0; i < sizeof(attributes) / sizeof(*attributes); i++)
		if (abbreviates(word, attributes[i].name))
			return attributes[i].bits;
	refuse("unknown attribute %s; use mode, ownership, timestamps, links, xattr or all", word);
}

static void take_attributes(char *list, bool keep)
{
	for (const char *word; (word = strsep(&list, ","));) {
		const int bits = attribute_bits(word);

		options.preserve = keep ? options.preserve | bits : options.preserve & ~bits;
		if (bits & PRESERVE_MODE)
			options.default_mode = !keep;
		if (bits == PRESERVE_XATTR)
			options.xattrs_required = keep;
		if (abbreviates(word, "context"))
			context_required = keep;
	}
}

static void take_option(int option, const char *word)
{
	const char letter[] = {'-', (char)optopt, '\0'};
	uint64_t value;

	switch (option) {
	case 'a':
		options.archive = options.recursive = true;
		options.dereference = false;
		options.preserve = PRESERVE_ALL;
		break;
	case 'd':
		options.dereference = false;
		options.preserve |= PRESERVE_LINKS;
		break;
	case 'f':
		options.force = true;
		break;
	case 'n':
		options.no_clobber = true;
		break;
	case 'p':
		options.preserve |= PRESERVE_BASICS;
		break;
	case 'K':
		if (optarg)
			take_attributes(optarg, true);
		else
			options.preserve |= PRESERVE_BASICS;
		break;
	case 'N':
		take_attributes(optarg, false);
		break;
	case 'P':
		options.dereference = false;
		break;
	case 'T':
		options.no_target_directory = true;
		break;
	case 'r':
	case 'R':
		options.recursive = true;
		options.dereference = false;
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
		{"archive", no_argument, NULL, 'a'},
		{"force", no_argument, NULL, 'f'},
		{"no-clobber", no_argument, NULL, 'n'},
		{"preserve", optional_argument, NULL, 'K'},
		{"no-preserve", required_argument, NULL, 'N'},
		{"no-dereference", no_argument, NULL, 'P'},
		{"no-target-directory", no_argument, NULL, 'T'},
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

	while ((option = getopt_long(argc, argv, ":adfnpPrRTvh", names, NULL)) != -1)
		take_option(option, argv[optind - 1]);

	if ((uint64_t)options.depth * options.block_size > MAX_BUFFERS)
		refuse("--depth times --block-size is more than 256M; lower one of them", NULL);
	if (context_required)
		refuse("cannot preserve a security context as such; --preserve=xattr copies it",
		       NULL);
	if (argc - optind < 1)
		refuse("missing source and target", NULL);
	if (argc - optind < 2)
		refuse("missing target after %s", argv[optind]);
	if (argc - optind > 2 && options.no_target_directory)
		refuse("-T takes one source and one target; %s is extra", argv[optind + 2]);

	options.umask = umask(0);
	umask(options.umask & (S_IRWXG | S_IRWXO)); /* the owner needs its rights while it copies */
	options.sources = argv + optind;
	options.source_count = (unsigned)(argc - optind - 1);
	options.target = argv[argc - 1];
}
