/* Users' text in messages. */
#ifndef COMMON_QUOTE_H
#define COMMON_QUOTE_H

#include <stdio.h>

/*
 * Prints `text` in single quotes, on one line. Whatever the locale cannot print is escaped as in C,
 * so no name can steer a terminal or pass for a second message.
 */
void print_quoted(FILE *out, const char *text);

#endif
