test_stores += {
  'sqlite': {
    'sources': files('bare.c', 'clock.c', 'costs.c', 'disk.c', 'engine.c', 'file.c', 'sharing.c', 'use.c'),
    'suites': ['clock', 'costs', 'disk', 'engine', 'file', 'sharing'],
    # clock.c moves the clocks.
    'dependencies': [sqlite, declare_dependency(link_args: '-Wl,--wrap=clock_gettime')],
    'has_server': false,
  },
}

# The order of jobs must hold in a store that is shared, too.
tests += {
  'sqlite-stops-shared': {
    'command': [
      executable(
        'sqlite-shared-tests',
        files('../fixture.c', '../stops.c', 'use.c'),
        c_args: '-DSPILL_FLAGS=RINGPOOL_SPILL_SHARED',
        include_directories: '..',
        dependencies: [harness_dep, ringpool_spill_dep],
      ),
    ],
    'suite': 'spill',
    'timeout': 120,
  },
}
one_driver += 'sqlite-stops-shared'
