matrix = executable(
  'matrix',
  'batch.c',
  'callers.c',
  'cells.c',
  'compare.c',
  'descriptors.c',
  'differences.c',
  'fixtures.c',
  'operations.c',
  'uncached.c',
  'watch.c',
  dependencies: harness_dep,
)
foreach name, suite : {'matrix': 'cells', 'uncached': 'uncached'}
  tests += {
    name: {'command': matrix, 'env': {'CK_RUN_SUITE': suite}, 'suite': 'core', 'timeout': 180},
  }
endforeach
