# The harness brings main(), so a test program is only its suites.
harness_dep = declare_dependency(
  link_with: static_library(
    'harness',
    files('files.c', 'jobs.c', 'main.c', 'pools.c', 'process.c', 'wait.c'),
    dependencies: [check, ringpool_dep],
  ),
  include_directories: include_directories('.'),
  dependencies: [check, ringpool_dep, threads],
)
