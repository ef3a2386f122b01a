/* Opening the file that a request names, without ever leaving the root. */
#ifndef HTTPD_BENEATH_H
#define HTTPD_BENEATH_H

#include <ringpool.h>

struct exchange;

/* How far an open has come that goes one name at a time. */
struct walk {
	bool in_sandbox; /* which is why it goes that way */
	int dir;
	char *slash; /* after the name that is being opened, or NULL for the last */
	ringpool_done_fn *on_open;
};

/* Opens the directory to serve. Returns 0 or -errno. */
int beneath_set_root(const char *path);

/* Opens the target with the exchange's job. A path that leads out gives -EXDEV. */
void beneath_open(struct exchange *exchange, ringpool_done_fn *on_open);

#endif
