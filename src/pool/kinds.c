/* The table of job kinds: see job/kind.h. */
#include "io/steps.h"

const struct kind kinds[KINDS] = {
	[KIND_TASK] = {.crew = RINGPOOL_TASK_CREW, .place = NEEDS_PLACE},
	[KIND_OPERATION] = {.crew = RINGPOOL_IO_CREW,
			    .place = NEEDS_PLACE,
			    .step = operation_step,
			    .completed = operation_completed},
	[KIND_MESSAGE] = {.crew = RINGPOOL_IO_CREW,
			  .place = NEEDS_PLACE_WITHOUT_HOME,
			  .step = operation_step,
			  .completed = operation_completed},
	[KIND_SLEEP] = {.crew = RINGPOOL_IO_CREW,
			.place = NEEDS_PLACE_WITHOUT_HOME,
			.step = sleep_step},
	[KIND_ROOM] = {.crew = RINGPOOL_IO_CREW, .place = NEEDS_NO_PLACE, .step = room_step},
	[KIND_STREAM] = {.crew = RINGPOOL_IO_CREW,
			 .place = NEEDS_PLACE,
			 .has_items = true,
			 .step = stream_step,
			 .completed = stream_completed},
	[KIND_CLOSE] = {.crew = RINGPOOL_IO_CREW,
			.place = NEEDS_NO_PLACE,
			.must_run = true,
			.step = close_step,
			.completed = operation_completed},
	[KIND_SCHEDULED] = {.crew = RINGPOOL_TASK_CREW, .place = NEEDS_NO_PLACE},
};
