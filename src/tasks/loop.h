#pragma once

#include "crew/crew.h"

extern const struct crew_type task_crew_type SYMBOL(task_crew_type);
