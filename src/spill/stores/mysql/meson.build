mariadb = dependency('libmariadb', version: '>= 3.3', required: get_option('mysql'))
if not mariadb.found()
  subdir_done()
endif

store_sources += files(
  'address.c',
  'append.c',
  'backlog.c',
  'claim.c',
  'client.c',
  'leases.c',
  'link.c',
  'look.c',
  'manage.c',
  'rows.c',
  'settle.c',
  'store.c',
  'tables.c',
)
store_dependencies += mariadb.as_system()
store_args += '-DRINGPOOL_MYSQL'
