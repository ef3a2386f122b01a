/*
 * The workloads of bench-ringpool. They keep to the calls of release 1.0, so that the program runs
 * with the library of any revision.
 */
#include "workloads.h"

#include "harness.h"

const struct workload workloads[] = {
	{"execute", run_execute},
	{"callback", run_callback},
	{"round-trip", run_round_trip},
	{"backlog", run_backlog},
	{"fork-join", run_fork_join},
	{"timeouts", run_timeouts},
	{"group", run_group},
	{"room", run_room},
	{"keys", run_keys},
	{"key-backlog", run_key_backlog},
	{"growth", run_growth},
	{"homes", run_homes},
	{"stall", run_stall},
	{"chain", run_chain},
	{"reads", run_reads},
	{"read-latency", run_read_latency},
	{"timers", run_timers},
	{"records", run_records},
	{"scan", run_scan},
	{"pipe", run_pipe},
	{"cancel-receives", run_cancel_receives},
	{"expire-receives", run_expire_receives},
	{"shutdown-receives", run_shutdown_receives},
	{0},
};
