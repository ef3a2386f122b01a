/* Messages, and the state of standard output. */
#pragma once

#include "spill/command/command.h"

/* Prints one line on standard error, and returns `status`. Any argument of the program may be a
 * misplaced address with its password, so a message never quotes one. */
__attribute__((format(printf, 2, 3))) enum status complain(enum status status, const char *format,
							   ...);

enum status complain_of_store(void);
enum status complain_of_missing(uint64_t id);

/* Call it after printing and before the store's next call, which would overwrite errno. Returns
 * false once any output has been lost. */
bool output_flush(void);

/* Exits, and reports lost output. If the reader has gone, it ends by SIGPIPE as a filter does. */
_Noreturn void output_exit(enum status status);
