/*
 * Room on the disk. Running a job takes some, so a store on a full disk could never drain.
 *
 * Against its own backlog, the store keeps a reserve that new jobs may not use. Against other
 * programs, it holds part of that reserve as ballast: blocks of the lock file. On a full disk it
 * frees them before each write, and takes them back afterwards.
 */
#pragma once

#include "spill/stores/sqlite/sql.h"

/* A write past RLIMIT_FSIZE raises SIGXFSZ, and not every write is on the spill's own thread.
 * Between these two it only fails. The second takes what the first returned. */
bool room_block_signal(void) SYMBOL(room_block_signal);
void room_unblock_signal(bool blocked) SYMBOL(room_unblock_signal);

/* `fd` is the lock file's; with -1 there is no reserve. Frees the ballast if the disk is full. */
void room_drop_ballast(int fd) SYMBOL(room_drop_ballast);

/* Comes before a write. Returns how many bytes there are beyond the reserve. */
uint64_t room_make(struct sql *sql, int fd) SYMBOL(room_make);

/* Comes after it. Shrinks files that are mostly empty, and fits the ballast to what is left. */
void room_tidy(struct sql *sql, int fd) SYMBOL(room_tidy);
