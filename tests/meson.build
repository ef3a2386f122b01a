# Each is core/NAME.c.
core_suites = [
  'accept_stream',
  'admission',
  'background',
  'bad_input',
  'bursts',
  'busy_keys',
  'busy_streams',
  'cancel',
  'classes',
  'corners',
  'create',
  'datagram_stream',
  'exactly_once',
  'faults',
  'file_ops',
  'file_position',
  'file_release',
  'good_guest',
  'groups',
  'growth',
  'hands_off',
  'helpers',
  'homes',
  'hooks',
  'hosts',
  'inboxes',
  'interrupts',
  'isolation',
  'key_waits',
  'keyed_io',
  'keys',
  'last_bytes',
  'late_cancel',
  'libc',
  'limits',
  'message_ops',
  'metrics',
  'more_cpus',
  'nesting',
  'no_deadlock',
  'opens',
  'order',
  'overload',
  'overload_stats',
  'policies',
  'profiling',
  'quiet_waits',
  'raw_sqe',
  'reconfigure',
  'recv_stream',
  'reports',
  'room',
  'room_deadlock',
  'scheduled',
  'sequences',
  'shedding',
  'shutdown',
  'sizing',
  'slow_io',
  'slow_things',
  'socket_ops',
  'splice',
  'statistics',
  'stop_signals',
  'stream_bounds',
  'submit_many',
  'tasks',
  'turns',
  'urgent',
  'waitall',
  'waitall_messages',
  'zero_copy',
]

# For a test that starts redis-server: test(NAME, with_redis, args: [PROGRAM, ...]).
with_redis = find_program('support/with-redis.sh')

check = dependency('check', version: '>= 0.13', required: get_option('tests'))
if check.found()
  subdir('support')

  core_test_sources = files('core/cost.c', 'core/cycles.c', 'core/io_cost.c', 'core/overload_cost.c')
  foreach name : core_suites
    core_test_sources += files('core' / name + '.c')
  endforeach

  core_tests = executable(
    'core-tests',
    core_test_sources,
    dependencies: [harness_dep, faults_dep, held_calls_dep],
  )
  foreach name : core_suites
    test(name, core_tests, env: {'CK_RUN_SUITE': name}, suite: 'core', timeout: 120)
  endforeach

  # Too long for an emulated machine, which runs the suite `core`.
  test(
    'cycles',
    core_tests,
    env: {'CK_RUN_SUITE': 'cycles', 'CK_TIMEOUT_MULTIPLIER': '5'},
    suite: 'stress',
    timeout: 180,
  )
  foreach name : ['cost', 'io_cost', 'overload_cost']
    test(name, core_tests, env: {'CK_RUN_SUITE': name}, suite: 'stress', timeout: 300)
  endforeach

  # Programs of their own: one has much thread-local data, and the other is partly C++.
  thread_locals = executable('thread-locals', 'core/thread_locals.c', dependencies: harness_dep)
  test('thread_locals', thread_locals, suite: 'core', timeout: 120)
  # musl-gcc has no C++ compiler beside it, and the system's would link glibc.
  if 'musl-gcc' in cc.cmd_array()
    message('Leaving out the test "exceptions": musl-gcc has no C++ library')
  elif add_languages('cpp', required: get_option('tests'), native: false)
    exceptions = executable(
      'exceptions',
      'core/exceptions.c',
      'core/throwing.cpp',
      c_args: '-fexceptions',
      dependencies: harness_dep,
    )
    test('exceptions', exceptions, suite: 'core', timeout: 120)
  endif

  subdir('matrix')
  subdir('stress')
  if is_variable('ringpool_spill_dep') and hiredis.found()
    subdir('spill')
  endif
endif

if is_variable('ringpool_cp')
  subdir('examples')
endif
if is_variable('http_dep')
  subdir('fuzz')
endif
