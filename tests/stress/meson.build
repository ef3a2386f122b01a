stress_sources = files(
  'block.c',
  'bytes.c',
  'crowd.c',
  'datagrams.c',
  'deadlines.c',
  'descriptors.c',
  'dice.c',
  'fibers.c',
  'file.c',
  'flood.c',
  'futures.c',
  'journal.c',
  'keys.c',
  'main.c',
  'options.c',
  'overload.c',
  'parcel.c',
  'parties.c',
  'round.c',
  'semaphores.c',
  'senders.c',
  'short_calls.c',
  'tally.c',
  'tasks.c',
)

stress = executable('stress', stress_sources, dependencies: [harness_dep, faults_dep])

# The core once more, with a call at each racy point that may hold the thread up.
perturbed_core = static_library(
  'perturbed',
  core_sources,
  objects: context_objects,
  c_args: core_args + ['-DRINGPOOL_PERTURB', '-DRINGPOOL_CHECKED'],
  include_directories: core_include,
  dependencies: [liburing, threads],
  override_options: one_unit,
)
stress_perturbed = executable(
  'stress-perturbed',
  objects: stress.extract_all_objects(recursive: false),
  link_whole: perturbed_core,
  link_args: wrap_args,
  dependencies: [bare_harness_dep, liburing],
)

# Each is NAME.c, and stops threads at those points.
window_suites = [
  'group_windows',
  'queue_windows',
  'shutdown_windows',
  'stack_windows',
  'stopped_host',
  'watch_windows',
  'windows',
]
window_sources = files('points.c')
foreach name : window_suites
  window_sources += files(name + '.c')
endforeach

windows = executable(
  'windows',
  window_sources,
  link_whole: perturbed_core,
  dependencies: [bare_harness_dep, liburing],
)
foreach name : window_suites
  tests += {
    name: {'command': windows, 'env': {'CK_RUN_SUITE': name}, 'suite': 'stress', 'timeout': 120},
  }
endforeach

rounds = get_option('b_sanitize') == 'none' ? '150' : '50'
foreach seed, program : {'1': stress, '1001': stress_perturbed}
  tests += {
    program.name(): {
      'command': [program, '-s', seed, '-r', rounds],
      'suite': 'stress',
      'timeout': 300,
    },
  }
endforeach

jobs = get_option('b_sanitize') == 'none' ? '100000' : '5000'
tests += {
  'stress-flood': {
    'command': [stress, '-f', '-s', '5001', '-r', '8', '-a', jobs],
    'suite': 'stress',
    'timeout': 300,
  },
}

# Its real-time threads would hold up other tests.
rounds = get_option('b_sanitize') == 'none' ? '30' : '10'
tests += {
  'stress-crowded': {
    'command': [stress, '-c', '-s', '4001', '-r', rounds, '-a', '1000'],
    'is_parallel': false,
    'suite': 'stress',
    'timeout': 300,
  },
}

# The same program as a user's: only it is instrumented, and it links the ordinary library.
if get_option('b_sanitize') == 'none'
  valgrind = find_program('valgrind', required: false)
  if valgrind.found()
    tests += {
      'valgrind': {
        'command': [
          valgrind.full_path(),
          ['--quiet', '--error-exitcode=1', '--exit-on-first-error=yes', '--fair-sched=yes'],
          ['--leak-check=full', '--show-leak-kinds=definite', '--errors-for-leak-kinds=definite'],
          [stress, '-s', '2001', '-r', '15', '-a', '500'],
        ],
        'env': {'CK_TIMEOUT_MULTIPLIER': '3'},
        'suite': 'tools',
        'timeout': 300,
      },
    }
  endif
  if cc.has_link_argument('-fsanitize=thread')
    stress_tsan = executable(
      'stress-tsan',
      stress_sources,
      c_args: '-fsanitize=thread',
      link_args: '-fsanitize=thread',
      dependencies: [harness_dep, faults_dep],
    )
    # The runtime of gcc 12 crashes under the address randomisation of newer kernels.
    tests += {
      'users-tsan': {
        'command': ['setarch', '--addr-no-randomize', stress_tsan, '-s', '3001', '-r', '40'],
        'env': {'CK_TIMEOUT_MULTIPLIER': '3', 'TSAN_OPTIONS': 'halt_on_error=1'},
        'suite': 'tools',
        'timeout': 300,
      },
    }
  endif
endif
