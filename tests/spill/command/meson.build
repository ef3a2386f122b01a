# The example is the consumer that the command works beside.
if not is_variable('ringpool_outbox')
  subdir_done()
endif

# By name: the launcher, the file, and its classes.
command_suites = {
  'interface': [[], files('test_interface.py'), []],
  'sqlite': [[], files('test_stores.py'), 'SQLite'],
}
if hiredis.found()
  command_suites += {'redis': [with_redis, files('test_stores.py'), 'Redis']}
endif
if mariadb.found()
  command_suites += {'mysql': [with_mysql, files('test_stores.py'), 'MySQL']}
endif

foreach name, suite : command_suites
  tests += {
    'command-' + name: {
      'command': [suite[0], find_program('python3').full_path(), suite[1], suite[2]],
      'depends': [spill_command, ringpool_outbox],
      'env': {
        'PYTHONPATH': meson.project_source_root() / 'tests/support',
        'RINGPOOL_OUTBOX': ringpool_outbox.full_path(),
        'RINGPOOL_SPILL_COMMAND': spill_command.full_path(),
      },
      'suite': 'spill',
      'timeout': 300,
    },
  }
  one_driver += 'command-' + name
endforeach
