/* What -r makes anew and does not read: symbolic links, pipes, sockets and devices. */
#ifndef CP_SPECIAL_H
#define CP_SPECIAL_H

#include "path.h"

void special_copy(const struct place *source, const struct place *target);

#endif
