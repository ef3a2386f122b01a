core_sources = files(
  'os/bell.c',
  'os/context.c',
  'os/cpus.c',
  'os/file.c',
  'os/identity.c',
  'os/last_error.c',
  'os/lock.c',
  'os/stack.c',
  'os/text.c',
  'os/thread.c',
  'os/wheel.c',
  'driver/aside.c',
  'driver/attempt.c',
  'driver/call.c',
  'driver/closing.c',
  'driver/descriptor.c',
  'driver/driver.c',
  'driver/helper_queue.c',
  'driver/helpers.c',
  'driver/items.c',
  'driver/known.c',
  'driver/op.c',
  'driver/retry.c',
  'driver/splice.c',
  'driver/streams.c',
  'driver/transfer.c',
  'driver/epoll/accept.c',
  'driver/epoll/driver.c',
  'driver/epoll/files.c',
  'driver/epoll/peers.c',
  'driver/epoll/poller.c',
  'driver/epoll/read_write.c',
  'driver/epoll/reopen.c',
  'driver/epoll/sockets.c',
  'driver/epoll/splice.c',
  'driver/epoll/streams.c',
  'driver/epoll/watches.c',
  'driver/uring/buffers.c',
  'driver/uring/cancels.c',
  'driver/uring/driver.c',
  'driver/uring/entry.c',
  'driver/uring/files.c',
  'driver/uring/raw.c',
  'driver/uring/read_write.c',
  'driver/uring/readiness.c',
  'driver/uring/ring.c',
  'driver/uring/side_ring.c',
  'driver/uring/sockets.c',
  'driver/uring/streams.c',
  'job/future.c',
  'job/group.c',
  'job/inbox.c',
  'job/key_table.c',
  'job/prep.c',
  'job/queue.c',
  'job/semaphore.c',
  'job/wait_list.c',
  'crew/admission.c',
  'crew/callback.c',
  'crew/complete.c',
  'crew/crew.c',
  'crew/growth.c',
  'crew/interrupt.c',
  'crew/line.c',
  'crew/places.c',
  'crew/quota.c',
  'crew/rooms.c',
  'crew/roster.c',
  'crew/self.c',
  'io/close.c',
  'io/fd_index.c',
  'io/fiber.c',
  'io/flight.c',
  'io/operation.c',
  'io/order.c',
  'io/progress.c',
  'io/room.c',
  'io/sleep.c',
  'io/stacks.c',
  'io/stream.c',
  'io/stream_control.c',
  'io/waiting.c',
  'io/wake.c',
  'homes/choose.c',
  'homes/loop.c',
  'homes/queue.c',
  'tasks/abandon.c',
  'tasks/classes.c',
  'tasks/cycles.c',
  'tasks/evict.c',
  'tasks/help.c',
  'tasks/keys.c',
  'tasks/loop.c',
  'tasks/run_queue.c',
  'tasks/shed.c',
  'tasks/slab.c',
  'tasks/take.c',
  'tasks/task.c',
  'tasks/timetable.c',
  'observe/histograms.c',
  'observe/prometheus.c',
  'observe/report.c',
  'observe/reporter.c',
  'observe/stats.c',
  'observe/trace.c',
  'pool/calls.c',
  'pool/cancel.c',
  'pool/claim.c',
  'pool/configure.c',
  'pool/drivers.c',
  'pool/errands.c',
  'pool/error.c',
  'pool/features.c',
  'pool/kinds.c',
  'pool/life.c',
  'pool/options.c',
  'pool/policy.c',
  'pool/sampler.c',
  'pool/staffing.c',
  'pool/submit.c',
  'pool/supervisor.c',
  'pool/sweep.c',
  'pool/version.c',
  'pool/wait.c',
  'pool/wait_any.c',
  'pool/watching.c',
  'pool/worker.c',
)
core_include = [public_include, include_directories('.')]

# A job's private area is an array to the user and a struct to the library.
core_args = ['-fno-strict-aliasing', '-fno-plt']

# Clang takes an ALWAYS_INLINE function for an inline definition, though its header declares it plain.
core_args += cc.get_supported_arguments('-Wno-static-in-inline')

# Asserts lock contracts and the moves between states.
if get_option('b_sanitize') != 'none' or get_option('optimization') in ['0', 'g']
  core_args += '-DRINGPOOL_CHECKED'
endif

# In one translation unit, gcc would stop inlining long before it reached the fast paths.
core_args += cc.get_supported_arguments('--param=inline-unit-growth=200')

if cc.has_header('sys/sdt.h', required: get_option('usdt'))
  core_args += '-DRINGPOOL_USDT'
endif

# One translation unit lets the compiler inline across the layers. Link-time optimisation would too,
# but ties the static archive to one compiler's version. Unoptimised, one unit compiles several times
# as fast, so only a build for debugging goes file by file.
one_unit = []
if get_option('optimization') in ['2', '3'] or not get_option('debug')
  one_unit = ['unity=on', 'unity_size=1000']
endif

# It goes in by the linker's arguments, which only the shared library has.
old_versions = static_library(
  'old-versions',
  'pool/release_1_0.c',
  c_args: core_args,
  include_directories: core_include,
  pic: true,
)

# Listed among the sources of a unity build, assembly would be missing from the static archive.
context_objects = static_library(
  'context',
  context_sources,
  c_args: core_args + context_args,
  include_directories: core_include,
  gnu_symbol_visibility: 'hidden',
  override_options: ['unity=off'],
  pic: true,
).extract_all_objects(recursive: false)

libringpool = library(
  'ringpool',
  core_sources,
  objects: context_objects,
  c_args: core_args,
  include_directories: core_include,
  dependencies: [liburing, threads],
  link_args: [
    '-Wl,--version-script=' + meson.current_source_dir() / 'symbols.map',
    '-Wl,--whole-archive',
    old_versions.full_path(),
    '-Wl,--no-whole-archive',
  ],
  link_depends: ['symbols.map', old_versions],
  gnu_symbol_visibility: 'hidden',
  override_options: one_unit,
  version: meson.project_version(),
  install: true,
)

ringpool_dep = declare_dependency(
  link_with: get_option('default_library') == 'both' ? libringpool.get_static_lib() : libringpool,
  include_directories: public_include,
  dependencies: threads,
)
meson.override_dependency('ringpool', ringpool_dep)

import('pkgconfig').generate(
  libringpool,
  description: 'An executor for Linux servers, on io_uring',
)

subdir('spill')
