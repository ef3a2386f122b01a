sqlite = dependency('sqlite3', version: '>= 3.20', required: get_option('spill'))
if not sqlite.found()
  subdir_done()
endif

# The stores, which need no pool. Each adds to these three.
store_sources = files('error.c', 'record.c', 'stores/open.c', 'stores/url.c')
store_dependencies = [threads]
store_args = []
subdir('stores/sqlite')
subdir('stores/redis')
subdir('stores/mysql')

libringpool_spill = library(
  'ringpool-spill',
  'attempts.c',
  'claims.c',
  'handlers.c',
  'intake.c',
  'life.c',
  'manage.c',
  'metrics.c',
  'spares.c',
  'store_thread.c',
  'submit.c',
  store_sources,
  c_args: store_args,
  include_directories: core_include,
  dependencies: store_dependencies,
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

# For programs that call a store without a spill.
store_objects = libringpool_spill.extract_objects(store_sources)
subdir('command')

family_headers += {'spill': spill_header}
install_headers(spill_header, subdir: 'ringpool')
import('pkgconfig').generate(
  libringpool_spill,
  requires: libringpool,
  description: 'Durable jobs for ringpool, in SQLite, Redis or MySQL',
)
