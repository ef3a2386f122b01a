/* An intrusive, circular, doubly linked list. The head is a node that belongs to no element. */
#pragma once

#include "os/base.h"

struct list {
	struct list *next, *prev;
};

/* The body may remove `node`, and no other. */
#define list_for_each(node, head)                                                          \
	for (struct list * (node) = (head)->next, *after = (node)->next; (node) != (head); \
	     (node) = after, after = (node)->next)

static inline void list_init(struct list *head)
{
	head->next = head->prev = head;
}

static inline bool list_is_empty(const struct list *head)
{
	return head->next == head;
}

static inline void list_append(struct list *head, struct list *node)
{
	node->next = head;
	node->prev = head->prev;
	head->prev->next = node;
	head->prev = node;
}

static inline void list_prepend(struct list *head, struct list *node)
{
	list_append(head->next, node);
}

static inline void list_remove(const struct list *node)
{
	node->prev->next = node->next;
	node->next->prev = node->prev;
}

/* Removes the first node. NULL if there is none. */
static inline struct list *list_pop(struct list *head)
{
	struct list *const node = head->next;

	if (node == head)
		return NULL;
	head->next = node->next;
	node->next->prev = head;
	return node;
}

/* Moves all of `from` to the end of `to`. */
static inline void list_splice(struct list *to, struct list *from)
{
	if (list_is_empty(from))
		return;
	from->next->prev = to->prev;
	to->prev->next = from->next;
	from->prev->next = to;
	to->prev = from->prev;
	list_init(from);
}
