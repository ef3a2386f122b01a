project(
  'ringpool',
  'c',
  version: '1.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: [
    'c_std=c11',
    'buildtype=debugoptimized',
    'warning_level=2',
    'default_library=both',
  ],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-Wshadow',
  '-Wmissing-prototypes',
  '-Wstrict-prototypes',
  '-Wundef',
  '-Wvla',
  language: 'c',
)

threads = dependency('threads')
liburing = dependency('liburing', version: '>= 2.3')

with_tests = get_option('tests').disable_auto_if(meson.is_subproject()).allowed()
with_bench = get_option('bench').enabled()

# Of the examples, only ringpool-cp is installed. The tests and the benchmark run the others.
with_all_examples = get_option('examples').enabled() or with_tests or with_bench

subdir('src/os')
subdir('include')
subdir('src')
subdir('src/package')
if get_option('examples').disable_auto_if(meson.is_subproject()).allowed()
  subdir('examples')
endif
if not meson.is_subproject()
  subdir('docs')
endif
if with_tests
  subdir('tests')
endif
if with_bench
  subdir('tests/bench')
endif
