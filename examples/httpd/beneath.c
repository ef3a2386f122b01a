/* Only the kernel can follow a symbolic link and stay inside a directory, with openat2(2). Some
 * sandboxes lack that call, gVisor among them. There a path is opened one name at a time, and may
 * have no link and no "..". */
#include "beneath.h"

#include "demo.h"
#include "exchange.h"
#include "server.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <unistd.h>

/* O_NONBLOCK, or the open of a FIFO would wait for a writer. */
#define TO_SERVE (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)

static int root;

int beneath_set_root(const char *path)
{
	root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return root < 0 ? -errno : 0;
}

static void open_name(struct exchange *exchange, char *name);

static void on_name(struct ringpool_job *job, int64_t result)
{
	struct exchange *const exchange = job->data;
	struct walk *const walk = &exchange->walk;

	if (walk->dir != root)
		close(walk->dir);
	if (walk->slash)
		*walk->slash = '/';
	if (result < 0 || !walk->slash) {
		walk->on_open(job, result);
		return;
	}
	walk->dir = (int)result;
	open_name(exchange, walk->slash + strspn(walk->slash, "/"));
}

static void on_way_out(struct ringpool_job *job, int64_t result)
{
	on_name(job, result < 0 ? result : -EXDEV);
}

static void open_name(struct exchange *exchange, char *name)
{
	struct ringpool_job *const job = &exchange->output.job;
	struct walk *const walk = &exchange->walk;

	walk->slash = strchr(name, '/');
	if (walk->slash)
		*walk->slash = '\0';

	const bool may_lead_out = strcmp(name, "..") == 0;

	if (may_lead_out)
		ringpool_prep_nop(job);
	else
		ringpool_prep_openat(job, walk->dir, name,
				     O_NOFOLLOW | (walk->slash ? O_PATH | O_DIRECTORY : TO_SERVE),
				     0);
	must(ringpool_submit(server.pool, job, may_lead_out ? on_way_out : on_name), "open");
}

static void on_whole_path(struct ringpool_job *job, int64_t result)
{
	struct exchange *const exchange = job->data;

	exchange->walk.in_sandbox = result == -ENOSYS;
	if (exchange->walk.in_sandbox)
		open_name(exchange, exchange->target.path);
	else
		exchange->walk.on_open(job, result);
}

void beneath_open(struct exchange *exchange, ringpool_done_fn *on_open)
{
	static const struct open_how how = {
		.flags = TO_SERVE,
		.resolve = RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS,
	};
	struct ringpool_job *const job = &exchange->output.job;

	exchange->walk = (struct walk){.dir = root, .on_open = on_open};
	ringpool_prep_openat2(job, root, exchange->target.path, &how, sizeof(how));
	must(ringpool_submit(server.pool, job, on_whole_path), "open");
}
