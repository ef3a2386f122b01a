/*
 * ringpool-spill: looks into a store and changes it, beside the programs that run its jobs. It runs
 * no job itself, so it calls the store directly and needs no pool.
 */
#pragma once

#include "spill/store.h"

/* The exit statuses. */
enum status {
	STATUS_OK,
	STATUS_FAILED, /* the store, or standard input */
	STATUS_USAGE,
	STATUS_NO_SUCH_JOB,
	STATUS_WRONG_STATE,
	STATUS_OUTPUT_LOST, /* all else was done */
};

/* What the command line asks for. All of it is checked before the store is opened. */
struct request {
	const struct command *command;
	const char *address;
	bool json;

	bool states[JOB_STATES]; /* list */
	uint64_t limit;          /* list */
	const char *handler;     /* list, where it may be NULL, and submit */
	const char *payload;     /* submit */
	size_t size;             /* submit */
	uint64_t delay_ns;       /* submit */
	uint64_t *ids;           /* show, requeue and remove */
	size_t id_count;
	bool payload_only; /* show */
	bool all;          /* requeue */
};

typedef enum status command_fn(struct store *store, const struct request *request);

struct command {
	const char *name;
	const char *usage;   /* what follows the name */
	const char *options; /* its own, by the letters that stand for them in arguments.c */
	int max_operands;
	void (*take_operands)(struct request *request, char *const *operands, int count);
	unsigned store_flags;
	command_fn *run;
};

command_fn run_stats, run_list, run_show, run_submit, run_requeue, run_remove;

/* Reads the command line, and a payload on standard input. Exits if there is nothing to run. */
void arguments_parse(struct request *request, int argc, char **argv);
