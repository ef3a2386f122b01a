common_dep = declare_dependency(
  include_directories: 'common',
  link_with: static_library('common', 'common/parse.c', 'common/quote.c'),
)

ringpool_cp = executable(
  'ringpool-cp',
  'cp/attributes.c',
  'cp/batch.c',
  'cp/entry.c',
  'cp/links.c',
  'cp/main.c',
  'cp/operands.c',
  'cp/options.c',
  'cp/path.c',
  'cp/progress.c',
  'cp/report.c',
  'cp/special.c',
  'cp/stop.c',
  'cp/target.c',
  'cp/transfer.c',
  'cp/tree.c',
  c_args: '-DVERSION="@0@"'.format(meson.project_version()),
  dependencies: [ringpool_dep, common_dep, threads],
  install: true,
)

if not with_all_examples
  subdir_done()
endif

server_dep = declare_dependency(
  dependencies: [ringpool_dep, common_dep],
  link_with: static_library(
    'server',
    'common/linger.c',
    'common/server.c',
    'common/server_options.c',
    dependencies: ringpool_dep,
  ),
)

hello = executable('hello', 'hello.c', dependencies: ringpool_dep)

demos = [
  executable(
    'overload',
    'overload/main.c',
    'overload/policies.c',
    'overload/shedding.c',
    dependencies: [ringpool_dep, common_dep],
  ),
]
foreach name : ['burst', 'sizing', 'spawn']
  demos += executable(name, name + '.c', dependencies: [ringpool_dep, common_dep])
endforeach

ringpool_echo = executable('ringpool-echo', 'echo.c', dependencies: server_dep)

udp_echo = executable('udp-echo', 'udp-echo.c', dependencies: [ringpool_dep, common_dep])

ringpool_kv = executable(
  'ringpool-kv',
  'kv/channel.c',
  'kv/client.c',
  'kv/command.c',
  'kv/home.c',
  'kv/main.c',
  'kv/output.c',
  'kv/store.c',
  dependencies: server_dep,
)

openssl = dependency('openssl', version: '>= 3.0', required: false)
ringpool_proxy = executable(
  'ringpool-proxy',
  'proxy/main.c',
  'proxy/relay.c',
  'proxy/upstream.c',
  openssl.found() ? 'proxy/tls.c' : 'proxy/no_tls.c',
  dependencies: [server_dep, openssl],
)

hosts = {'epoll': declare_dependency(), 'libuv': dependency('libuv', required: false)}
embedders = {}
foreach name, host : hosts
  if host.found()
    embedders += {
      name: executable(
        'embed-' + name,
        'embed/checksum.c',
        'embed' / name + '.c',
        dependencies: [ringpool_dep, common_dep, host],
      ),
    }
  endif
endforeach

http_parser = cc.find_library('http_parser', has_headers: 'http_parser.h', required: false)
if http_parser.found()
  # The part that does no IO.
  http_dep = declare_dependency(
    include_directories: 'httpd',
    sources: files(
      'httpd/condition.c',
      'httpd/date.c',
      'httpd/head.c',
      'httpd/part.c',
      'httpd/request.c',
      'httpd/target.c',
      'httpd/text.c',
    ),
    dependencies: http_parser,
  )
  ringpool_httpd = executable(
    'ringpool-httpd',
    'httpd/beneath.c',
    'httpd/client.c',
    'httpd/exchange.c',
    'httpd/main.c',
    'httpd/output.c',
    dependencies: [server_dep, http_dep],
  )
endif

if is_variable('ringpool_spill_dep')
  ringpool_outbox = executable(
    'ringpool-outbox',
    'outbox.c',
    dependencies: [ringpool_spill_dep, common_dep],
  )
  if mariadb.found()
    orders = executable(
      'orders',
      'orders.c',
      dependencies: [ringpool_spill_dep, common_dep, mariadb],
    )
  endif
endif
