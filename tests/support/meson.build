# The harness brings main(), so a test program is only its suites. It is for any build of the core.
bare_harness_dep = declare_dependency(
  link_with: static_library(
    'harness',
    files(
      'agents.c',
      'callers.c',
      'fail.c',
      'files.c',
      'jobs.c',
      'load.c',
      'main.c',
      'marks.c',
      'pools.c',
      'process.c',
      'threads.c',
      'wait.c',
    ),
    include_directories: core_include,
    dependencies: check,
  ),
  include_directories: [include_directories('.'), core_include],
  dependencies: [check, threads],
)
harness_dep = declare_dependency(dependencies: [bare_harness_dep, ringpool_dep])

# glibc's headers turn some calls into others, whose names say that an offset has 64 bits.
is_glibc = cc.get_define('__GLIBC__', prefix: '#include <unistd.h>') != ''

wrap_args = []
foreach name : [
  'malloc',
  'calloc',
  'realloc',
  'aligned_alloc',
  is_glibc ? 'mmap64' : 'mmap',
  'mprotect',
  'madvise',
  'pthread_create',
  'eventfd',
  'sysinfo',
  'epoll_create1',
  'epoll_ctl',
  'epoll_wait',
  'timerfd_create',
  'io_uring_queue_init_params',
  'io_uring_ring_dontfork',
  'io_uring_register_iowq_max_workers',
  'io_uring_register_ring_fd',
  'io_uring_register_buf_ring',
  'io_uring_enter2',
  'io_uring_submit_and_get_events',
]
  wrap_args += '-Wl,--wrap=' + name
endforeach
faults_dep = declare_dependency(
  sources: files('faults.c'),
  link_args: wrap_args,
  dependencies: liburing,
)

held_names = ['fsync', 'fdatasync', 'close']
if is_glibc
  held_names += ['fallocate64', 'preadv64v2', 'pwritev64v2']
else
  held_names += ['fallocate'] + (libc_has['preadv2'] ? ['preadv2', 'pwritev2'] : ['syscall'])
endif
held_args = []
foreach name : held_names
  held_args += '-Wl,--wrap=' + name
endforeach
held_calls_dep = declare_dependency(sources: files('held_calls.c'), link_args: held_args)
