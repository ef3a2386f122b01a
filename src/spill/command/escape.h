/* Names and payloads are any bytes, and come from anyone who may submit a job. */
#pragma once

#include "os/base.h"

#include <stdio.h>

/*
 * Prints on one line, so that the bytes cannot steer a terminal, hide, or reorder what is around
 * them. The escapes are \n, \r, \t, \\ and \xHH. It stops with "..." once `max_columns` are full.
 */
void escape_text(FILE *out, const char *bytes, size_t size, size_t max_columns);

/* The same for a cell in a table: spaces are escaped too, and it is padded to `columns`. */
void escape_cell(FILE *out, const char *text, size_t columns);

/* Prints the member "NAME": "TEXT", or "NAME_base64" if the bytes are not UTF-8. It is all ASCII.
 */
void escape_json(FILE *out, const char *name, const char *bytes, size_t size);
