if not mariadb.found()
  subdir_done()
endif

mysql_suites = ['connections', 'inserts', 'leases', 'refusals', 'scale', 'tables']
mysql_sources = files('direct.c', 'relay.c', 'use.c')
foreach name : mysql_suites
  mysql_sources += files(name + '.c')
endforeach

test_stores += {
  'mysql': {
    'sources': mysql_sources,
    'suites': mysql_suites,
    'dependencies': mariadb.as_system(),
    'has_server': true,
    'launcher': with_mysql,
  },
}
