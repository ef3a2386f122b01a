/*
 * Copying a directory.
 *
 * Each directory is a task, which reads the listing and copies what it finds. Idle workers join in
 * and take names from the same listing, so one wide directory spreads as well as many small ones.
 * A directory is open only while a worker is in it: neither depth nor width costs descriptors.
 */
#ifndef CP_TREE_H
#define CP_TREE_H

#include <ringpool.h>

/* Copies `source` to `target`, which is made if need be, and waits. For a task. */
void tree_copy(struct ringpool *pool, const char *source, const char *target);

#endif
