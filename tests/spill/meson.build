# Every store passes these suites. Each is NAME.c.
shared_suites = ['bounds', 'calls', 'crashes', 'failures', 'metrics', 'modes', 'requests', 'stops']

# And every store that has a server, which several consumers share, passes these.
server_suites = ['outages', 'peers']

# These spend their time in the store, waiting for leases to end, so one driver is enough.
slow_suites = ['crashes'] + server_suites

# By name. Each has `sources`, `dependencies`, its own `suites`, and whether it `has_server`. A
# `launcher` goes before its test program, which may call the store's own functions. Its tests wait
# for what it `depends` on to be built.
test_stores = {}
subdir('sqlite')
subdir('redis')
subdir('mysql')

spill_suite_libraries = {}
foreach kind, names : {'shared': ['fixture', 'ledger'] + shared_suites, 'server': server_suites}
  sources = []
  foreach name : names
    sources += name + '.c'
  endforeach
  spill_suite_libraries += {
    kind: static_library(
      'spill-' + kind,
      sources,
      dependencies: [
        harness_dep.partial_dependency(compile_args: true, includes: true),
        ringpool_spill_dep.partial_dependency(includes: true),
      ],
    ),
  }
endforeach

foreach store, spec : test_stores
  program = executable(
    store + '-tests',
    spec['sources'],
    link_whole: [
      spill_suite_libraries['shared'],
      spec['has_server'] ? spill_suite_libraries['server'] : [],
    ],
    include_directories: core_include,
    dependencies: [harness_dep, ringpool_spill_dep, spec['dependencies']],
  )
  foreach name : shared_suites + (spec['has_server'] ? server_suites : []) + spec['suites']
    tests += {
      '@0@-@1@'.format(store, name): {
        'command': [spec.get('launcher', []), program],
        'env': {'CK_RUN_SUITE': name},
        'depends': spec.get('depends', []),
        'suite': 'spill',
        'timeout': 120,
      },
    }
    if name in slow_suites + spec['suites']
      one_driver += '@0@-@1@'.format(store, name)
    endif
  endforeach
endforeach

subdir('command')
subdir('upgrade')
