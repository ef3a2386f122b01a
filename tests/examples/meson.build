python = find_program('python3').full_path()
examples_env = {
  'PYTHONPATH': meson.project_source_root() / 'tests/support',
  'RINGPOOL_EXAMPLES': meson.project_build_root() / 'examples',
  'RINGPOOL_PROXY_TLS': openssl.found().to_string(),
}

# Each is test_NAME.py, and needs these programs.
example_suites = {
  'cp': [hello, ringpool_cp],
  'cp_archive': ringpool_cp,
  'cp_random': ringpool_cp,
  'demos': demos,
  'echo': ringpool_echo,
  'udp_echo': udp_echo,
  'kv': ringpool_kv,
  'proxy': [ringpool_proxy, get_variable('ringpool_httpd', [])],
}
if is_variable('ringpool_httpd')
  foreach name : ['httpd', 'httpd_conditions', 'httpd_overload']
    example_suites += {name: ringpool_httpd}
  endforeach
endif
if is_variable('ringpool_outbox')
  example_suites += {'outbox': ringpool_outbox}
  one_driver += 'outbox'
endif
if is_variable('orders')
  example_suites += {'orders': orders}
  one_driver += 'orders'
endif
example_suites += {
  'failures': [hello, demos, ringpool_echo, udp_echo, ringpool_kv, ringpool_proxy] + [
    get_variable('ringpool_httpd', []),
    get_variable('ringpool_outbox', []),
    embedders.get('epoll'),
    embedders.get('libuv', []),
  ],
}
example_launchers = {'orders': with_mysql, 'outbox': with_redis}

foreach name, programs : example_suites
  tests += {
    name: {
      'command': [example_launchers.get(name, []), python, files('test_' + name + '.py')],
      'depends': programs,
      'env': examples_env,
      'suite': 'examples',
      'timeout': 300,
    },
  }
endforeach

foreach name, program : embedders
  tests += {
    program.name(): {
      'command': [python, files('test_embed.py')],
      'depends': program,
      'env': examples_env + {'RINGPOOL_HOST': name},
      'suite': 'examples',
      'timeout': 300,
    },
  }
endforeach
