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
  'drivers',
  'exactly_once',
  'faults',
  'fiber_admission',
  'fiber_interrupts',
  'fiber_neighbours',
  'fiber_reports',
  'fiber_stacks',
  'fibers',
  'file_ops',
  'file_position',
  'file_release',
  'good_guest',
  'group_waits',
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
  'odd_events',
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
  'semaphores',
  'sequences',
  'shared_descriptors',
  'shedding',
  'short_calls',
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
  'wait_any',
  'waitall',
  'waitall_messages',
  'zero_copy',
]

cost_suites = ['cost', 'fiber_cost', 'io_cost', 'overload_cost']

# For a test that starts redis-server: [with_redis, PROGRAM, ...].
with_redis = files('support/with-redis.sh')

# The same for one that starts mysql-server.sh.
with_mysql = files('support/with-mysql.sh')

# By name: a `command`, a `suite`, a `timeout`, and perhaps an `env`, `depends` or `is_parallel`.
# Each runs under both drivers, as NAME and NAME-epoll.
tests = {}

# But for these, which are about io_uring itself.
uring_only = ['raw_sqe']

# And for these, which are about a store. They run once, as NAME, on epoll, which every machine has.
one_driver = []

check = dependency('check', version: '>= 0.13', required: get_option('tests'))
if check.found()
  subdir('support')

  # The leak check reads all of a program's static data after each case, and the suites together
  # have 80 MB of it. So under AddressSanitizer they are spread over several programs.
  program_count = get_option('b_sanitize').contains('address') ? 16 : 1
  core_names = core_suites + cost_suites + ['cycles']
  core_programs = {}
  foreach first : range(program_count)
    names = []
    sources = []
    foreach index : range(first, core_names.length(), program_count)
      names += core_names[index]
      sources += 'core' / core_names[index] + '.c'
    endforeach
    program = executable(
      first == 0 ? 'core-tests' : 'core-tests-@0@'.format(first),
      sources,
      dependencies: [harness_dep, faults_dep, held_calls_dep],
    )
    foreach name : names
      core_programs += {name: program}
    endforeach
  endforeach
  foreach name : core_suites
    tests += {
      name: {
        'command': core_programs[name],
        'env': {'CK_RUN_SUITE': name},
        'suite': 'core',
        'timeout': 120,
      },
    }
  endforeach

  # Too long for an emulated machine, which runs the suite `core`.
  tests += {
    'cycles': {
      'command': core_programs['cycles'],
      'env': {'CK_RUN_SUITE': 'cycles', 'CK_TIMEOUT_MULTIPLIER': '5'},
      'suite': 'stress',
      'timeout': 180,
    },
  }
  foreach name : cost_suites
    tests += {
      name: {
        'command': core_programs[name],
        'env': {'CK_RUN_SUITE': name},
        'suite': 'stress',
        'timeout': 300,
      },
    }
  endforeach

  # Programs of their own: one has much thread-local data, and the other is partly C++.
  thread_locals = executable('thread-locals', 'core/thread_locals.c', dependencies: harness_dep)
  tests += {'thread_locals': {'command': thread_locals, 'suite': 'core', 'timeout': 120}}
  # musl-gcc has no C++ compiler beside it, and the system's would link glibc.
  if 'musl-gcc' in cc.cmd_array()
    message('Leaving out the test "exceptions": musl-gcc has no C++ library')
  elif add_languages('cpp', required: get_option('tests'), native: false)
    exceptions = executable(
      'exceptions',
      'core/exceptions.c',
      'core/throwing.cpp',
      c_args: '-fexceptions',
      override_options: ['cpp_std=c++17'],
      dependencies: harness_dep,
    )
    tests += {'exceptions': {'command': exceptions, 'suite': 'core', 'timeout': 120}}
    subdir('cpp')
  endif

  subdir('context')
  subdir('matrix')
  subdir('stress')
  if is_variable('ringpool_spill_dep')
    subdir('spill')
  endif
endif

if is_variable('ringpool_cp')
  subdir('examples')
endif
if is_variable('http_dep')
  subdir('fuzz')
endif

with_driver = executable('with-driver', 'support/with_driver.c', dependencies: liburing)
foreach name, spec : tests
  # The long ones go first. The core's are short, and keep the CPUs busy while the last of those wait.
  priority = spec['suite'] == 'core' ? 1 : spec['timeout']
  drivers = name in one_driver ? ['epoll'] : ['uring', 'epoll']
  foreach driver : name in uring_only ? ['uring'] : drivers
    test(
      driver == 'uring' or name in one_driver ? name : name + '-epoll',
      with_driver,
      args: [driver, spec['command']],
      env: spec.get('env', {}),
      depends: spec.get('depends', []),
      is_parallel: spec.get('is_parallel', true),
      suite: [spec['suite'], driver],
      timeout: spec['timeout'],
      priority: spec.get('is_parallel', true) ? priority : 0,
    )
  endforeach
endforeach
