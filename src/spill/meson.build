sqlite = dependency('sqlite3', version: '>= 3.20', required: get_option('spill'))
if not sqlite.found()
  subdir_done()
endif

spill_sources = files(
  'aside.c',
  'store_thread.c',
  'error.c',
  'handlers.c',
  'intake.c',
  'life.c',
  'record.c',
  'spares.c',
  'sqlite.c',
  'sqlite_file.c',
  'submit.c',
)
spill_dependencies = [sqlite, threads]
spill_args = []

hiredis = dependency('hiredis', version: '>= 0.14', required: get_option('redis'))
if hiredis.found()
  spill_sources += files('redis.c', 'redis_link.c', 'redis_url.c')
  spill_dependencies += hiredis
  spill_args += '-DRINGPOOL_REDIS'
  configure_file(
    output: 'redis_script.h',
    configuration: {'REDIS_SCRIPT': '"' + import('fs').read('redis.lua').replace('\n', '\\n') + '"'},
  )
endif

libringpool_spill = library(
  'ringpool-spill',
  spill_sources,
  c_args: spill_args,
  include_directories: core_include,
  dependencies: spill_dependencies,
  link_with: libringpool,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'symbols.map',
  link_depends: 'symbols.map',
  gnu_symbol_visibility: 'hidden',
  version: meson.project_version(),
  install: true,
)

ringpool_spill_dep = declare_dependency(
  link_with: get_option('default_library') == 'both' ? libringpool_spill.get_static_lib() : libringpool_spill,
  dependencies: ringpool_dep,
)
meson.override_dependency('ringpool-spill', ringpool_spill_dep)

family_headers += {'spill': spill_header}
install_headers(spill_header, subdir: 'ringpool')
import('pkgconfig').generate(
  libringpool_spill,
  requires: libringpool,
  description: 'Durable overflow for ringpool, to SQLite or Redis',
)
