stress_sources = files(
  'block.c',
  'bytes.c',
  'descriptors.c',
  'dice.c',
  'file.c',
  'main.c',
  'options.c',
  'parcel.c',
  'round.c',
  'tasks.c',
)

stress = executable('stress', stress_sources, dependencies: [harness_dep, faults_dep])

# The core once more, with a call at each racy point that may hold the thread up.
perturbed_core = static_library(
  'perturbed',
  core_sources,
  c_args: core_args + '-DRINGPOOL_PERTURB',
  include_directories: core_include,
  dependencies: [liburing, threads],
  override_options: ['unity=on', 'unity_size=1000'],
)
stress_perturbed = executable(
  'stress-perturbed',
  objects: stress.extract_all_objects(recursive: false),
  link_whole: perturbed_core,
  link_args: wrap_args,
  dependencies: [bare_harness_dep, liburing],
)

test('stress', stress, args: ['-s', '1', '-r', '100'], suite: 'stress', timeout: 300)
test('stress-perturbed', stress_perturbed, args: ['-s', '1001', '-r', '100'], suite: 'stress', timeout: 300)
