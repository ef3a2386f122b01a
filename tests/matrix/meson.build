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
test('matrix', matrix, env: {'CK_RUN_SUITE': 'cells'}, suite: 'core', timeout: 180)
test('uncached', matrix, env: {'CK_RUN_SUITE': 'uncached'}, suite: 'core', timeout: 120)
