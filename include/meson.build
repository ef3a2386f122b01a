public_include = include_directories('.')

install_headers('ringpool.h')
install_headers(
  'ringpool/base.h',
  'ringpool/group.h',
  'ringpool/inbox.h',
  'ringpool/job.h',
  'ringpool/metrics.h',
  'ringpool/ops.h',
  'ringpool/options.h',
  'ringpool/pool.h',
  'ringpool/stats.h',
  'ringpool/stream.h',
  'ringpool/uring.h',
  'ringpool/version.h',
  subdir: 'ringpool',
)
