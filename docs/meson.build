install_data(
  'architecture.md',
  'changes.md',
  'cpp.md',
  'embedding.md',
  'installing.md',
  'migrating.md',
  'observing.md',
  'overload.svg',
  'performance.md',
  'performance.svg',
  'servers.md',
  'sizing.md',
  'spill-mysql.md',
  'spill-redis.md',
  'spill-sqlite.md',
  'spill.md',
  'testing.md',
  'troubleshooting.md',
  'tutorial.md',
  install_dir: get_option('datadir') / 'doc/ringpool',
)

scdoc = find_program('scdoc', required: get_option('man'))
if not scdoc.found()
  subdir_done()
endif

pages = [find_program('python3'), files('man/pages.py')]
man = get_option('mandir')
overview_input = [files('../examples/hello.c'), top_header, base_header]

foreach name, header : family_headers
  overview_input += header
  page = 'ringpool-@0@.3'.format(name)
  custom_target(
    input: header,
    output: page,
    command: [pages, '--scdoc', scdoc, 'family', '@INPUT@'],
    capture: true,
    install: true,
    install_dir: man / 'man3',
  )
  foreach call : run_command(pages, 'calls', header, check: true).stdout().split()
    install_symlink(call + '.3', pointing_to: page, install_dir: man / 'man3')
  endforeach
endforeach

custom_target(
  input: overview_input,
  output: 'ringpool.7',
  command: [pages, '--scdoc', scdoc, 'overview', '@INPUT@'],
  capture: true,
  install: true,
  install_dir: man / 'man7',
)

foreach name, program : {'ringpool-cp': 'ringpool_cp', 'ringpool-spill': 'spill_command'}
  if is_variable(program)
    custom_target(
      input: 'man' / name + '.1.scd',
      output: name + '.1',
      command: scdoc,
      feed: true,
      capture: true,
      install: true,
      install_dir: man / 'man1',
    )
  endif
endforeach
