public_include = include_directories('.')

top_header = files('ringpool.h')
base_header = files('ringpool/base.h')
spill_header = files('ringpool/spill.h')

# Each is a family of calls, and has a page in the manual.
family_headers = {}
foreach name : [
  'calls',
  'driver',
  'fiber',
  'group',
  'inbox',
  'job',
  'metrics',
  'ops',
  'options',
  'overload',
  'pool',
  'semaphore',
  'stats',
  'stream',
  'time',
  'uring',
  'version',
]
  family_headers += {name: files('ringpool' / name + '.h')}
  install_headers(family_headers[name], subdir: 'ringpool')
endforeach

install_headers(top_header)
install_headers(base_header, subdir: 'ringpool')

install_headers('ringpool.hpp')
foreach name : [
  'calls',
  'coroutine',
  'dispose',
  'errand',
  'error',
  'future',
  'handles',
  'job',
  'pool',
  'task',
  'time',
]
  install_headers('ringpool' / name + '.hpp', subdir: 'ringpool')
endforeach
