#include "spill/command/output.h"

#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* If one were closed, the store's file or socket would get its number, and then our output. Each is
 * opened the wrong way round, so that using it still fails. */
static void occupy_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 &&
		    open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) < 0)
			exit(STATUS_FAILED);
}

int main(int argc, char **argv)
{
	static struct request request;
	struct store *store;

	occupy_standard_descriptors();
	setlocale(LC_CTYPE, "");
	setvbuf(stderr, NULL, _IOLBF, 0);

	/* A server that hangs up, or a file at its size limit, is an error to put into words. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);

	arguments_parse(&request, argc, argv);
	if (store_open(&store, request.address, STORE_SHARED | request.command->store_flags) < 0)
		return complain_of_store();

	const enum status status = request.command->run(store, &request);

	output_flush();
	store->ops->close(store);
	output_exit(status);
}
