#pragma once

#include "crew/crew.h"

extern const struct crew_type io_crew_type SYMBOL(io_crew_type);
