# The programs that driver/ runs. A peer that is not installed is left out, so that the race against
# the pthread pool needs no other package. The script `run` builds the peers in Rust and Go.

harness_include = include_directories('harness')
harness = static_library(
  'harness',
  'harness/busy.c',
  'harness/forks.c',
  'harness/harness.c',
  'harness/load.c',
  'harness/main.c',
  'harness/meter.c',
  'harness/positions.c',
  'harness/reads.c',
  'harness/tasks.c',
  'contestants/thread_pool.c',
  include_directories: harness_include,
  dependencies: threads,
)

optional = {'required': false, 'include_type': 'system'}
has_cpp = add_languages('cpp', required: false, native: false)
missing = dependency('', required: false)

# As users do, the contestants link the shared library, and pay for its calls and thread-locals.
shared_ringpool = declare_dependency(link_with: libringpool, include_directories: public_include)
shared_spill = sqlite
bare_stores = sqlite
if sqlite.found()
  shared_spill = declare_dependency(
    link_with: libringpool_spill,
    dependencies: [shared_ringpool, sqlite],
  )
  bare_stores = declare_dependency(
    link_with: static_library('stores', objects: store_objects),
    include_directories: core_include,
    dependencies: store_dependencies,
  )
endif

# name: [sources, dependency]
contestants = {
  'ringpool': [
    [
      'contestants/ringpool/backlogs.c',
      'contestants/ringpool/forks.c',
      'contestants/ringpool/growth.c',
      'contestants/ringpool/homes.c',
      'contestants/ringpool/io.c',
      'contestants/ringpool/keys.c',
      'contestants/ringpool/pool.c',
      'contestants/ringpool/positions.c',
      'contestants/ringpool/receives.c',
      'contestants/ringpool/stall.c',
      'contestants/ringpool/tasks.c',
      'contestants/ringpool/workloads.c',
    ],
    shared_ringpool,
  ],
  'overload': [
    ['contestants/ringpool/overload.c', 'contestants/ringpool/pool.c'],
    shared_ringpool,
  ],
  'fibers': [
    [
      'contestants/fibers/server.c',
      'contestants/fibers/spawn.c',
      'contestants/fibers/switches.c',
      'contestants/fibers/waiting.c',
      'contestants/fibers/workloads.c',
      'contestants/http/http.c',
    ],
    declare_dependency(dependencies: shared_ringpool, include_directories: 'contestants'),
  ],
  'pthread': ['contestants/pthread.c', threads],
  'bare': ['contestants/bare.c', liburing],
  'http': [
    [
      'contestants/http/epoll.c',
      'contestants/http/http.c',
      'contestants/http/ring.c',
      'contestants/http/ringpool.c',
      'contestants/http/threads.c',
      'contestants/http/workloads.c',
    ],
    declare_dependency(
      dependencies: [shared_ringpool, liburing],
      include_directories: 'contestants',
    ),
  ],
  'spill': ['contestants/spill.c', shared_spill],
  'stores': [['contestants/stores/processes.c', 'contestants/stores/workloads.c'], shared_spill],
  'park': ['contestants/stores/park.c', bare_stores],
  'mysql': ['contestants/stores/mysql.c', dependency('libmariadb', kwargs: optional)],
  'libuv': ['contestants/libuv.c', dependency('libuv', kwargs: optional)],
  'glib': ['contestants/glib.c', dependency('glib-2.0', kwargs: optional)],
  'tbb': ['contestants/tbb.cpp', dependency(has_cpp ? 'tbb' : '', kwargs: optional)],
  'futures': ['contestants/futures/ringpool.cpp', has_cpp ? shared_ringpool : missing],
  'asio': ['contestants/futures/asio.cpp', dependency(has_cpp ? 'boost' : '', kwargs: optional)],
}
foreach name, parts : contestants
  if parts[1].found()
    executable(
      'bench-' + name,
      parts[0],
      include_directories: harness_include,
      link_with: harness,
      dependencies: [parts[1], threads],
      override_options: has_cpp ? ['cpp_std=c++17'] : [],
    )
  endif
endforeach

executable(
  'bench-probe',
  'harness/probe.c',
  link_with: harness,
  dependencies: [threads, cc.find_library('m')],
)
executable('bench-busy', 'harness/beside_busy.c', link_with: harness, dependencies: threads)
executable('bench-time', 'harness/time.c', link_with: harness, dependencies: threads)
