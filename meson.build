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

subdir('src/os')
subdir('include')
subdir('src')
if get_option('examples').disable_auto_if(meson.is_subproject()).allowed()
  subdir('examples')
endif
if not meson.is_subproject()
  subdir('docs')
endif
if get_option('tests').disable_auto_if(meson.is_subproject()).allowed()
  subdir('tests')
endif
if get_option('bench').enabled()
  subdir('tests/bench')
endif
