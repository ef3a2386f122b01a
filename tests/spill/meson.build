spill_suites = ['calls', 'failures', 'modes', 'redis', 'redis_url', 'sqlite', 'stops']

spill_test_sources = files('fixture.c')
foreach name : spill_suites
  spill_test_sources += files(name + '.c')
endforeach

spill_tests = executable(
  'spill-tests',
  spill_test_sources,
  objects: libringpool_spill.extract_objects('redis_url.c'),
  include_directories: core_include,
  dependencies: [harness_dep, ringpool_spill_dep, sqlite, hiredis],
)
foreach name : spill_suites
  tests += {
    'spill-' + name: {
      'command': [with_redis, spill_tests],
      'env': {'CK_RUN_SUITE': name},
      'suite': 'spill',
      'timeout': 120,
    },
  }
endforeach
