# The programs that driver/ runs. A peer that is not installed is left out, so that the race against
# the pthread pool needs no other package.

harness_include = include_directories('harness')
harness = static_library(
  'harness',
  'harness/harness.c',
  'harness/main.c',
  'harness/meter.c',
  'harness/reads.c',
  'harness/tasks.c',
  'contestants/thread_pool.c',
  include_directories: harness_include,
  dependencies: threads,
)

optional = {'required': false, 'include_type': 'system'}
has_cpp = add_languages('cpp', required: false, native: false)

# name: [sources, dependency]
contestants = {
  'ringpool': [
    ['contestants/ringpool/io.c', 'contestants/ringpool/pool.c', 'contestants/ringpool/tasks.c'],
    ringpool_dep,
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
    ],
    declare_dependency(dependencies: [ringpool_dep, liburing], include_directories: 'contestants'),
  ],
  'spill': [
    'contestants/spill.c',
    sqlite.found() ? declare_dependency(dependencies: [ringpool_spill_dep, sqlite]) : sqlite,
  ],
  'libuv': ['contestants/libuv.c', dependency('libuv', kwargs: optional)],
  'glib': ['contestants/glib.c', dependency('glib-2.0', kwargs: optional)],
  'tbb': ['contestants/tbb.cpp', dependency(has_cpp ? 'tbb' : '', kwargs: optional)],
}
foreach name, parts : contestants
  if parts[1].found()
    executable(
      'bench-' + name,
      parts[0],
      include_directories: harness_include,
      link_with: harness,
      dependencies: [parts[1], threads],
    )
  endif
endforeach

executable(
  'bench-probe',
  'harness/probe.c',
  link_with: harness,
  dependencies: [threads, cc.find_library('m')],
)
executable('bench-time', 'harness/time.c', link_with: harness, dependencies: threads)
