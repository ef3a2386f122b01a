store_sources += files(
  'append.c',
  'claim.c',
  'clock.c',
  'file.c',
  'locks.c',
  'manage.c',
  'read.c',
  'room.c',
  'schema.c',
  'sql.c',
  'store.c',
  'transaction.c',
)
store_dependencies += sqlite
