/* The C++ half of the suite `exceptions`. The harness is for C only. */
#ifndef THROWING_H
#define THROWING_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

void throw_exception(void);

/* Calls `fn` in a try block, and says whether that caught an exception. A destructor sets
 * `*left` to true, however the block is left. */
bool catches(void (*fn)(void), bool *left);

/* These call `pause` where the C++ library has exceptions on its books, and return whether it had
 * the caller's own each time. An exception carries `mark`. */
bool rethrows_its_own(int mark, void (*pause)(void));
bool counts_its_own(int mark, void (*pause)(void));

/* Whether no exception is under way, or being handled. */
bool has_no_exception(void);

/* Makes std::terminate end the process with success. */
void pass_on_terminate(void);

#ifdef __cplusplus
}
#endif

#endif
