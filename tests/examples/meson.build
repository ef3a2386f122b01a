python = find_program('python3')
examples_env = {'RINGPOOL_EXAMPLES': meson.project_build_root() / 'examples'}

test(
  'cp',
  python,
  args: files('test_cp.py'),
  depends: [hello, ringpool_cp],
  env: examples_env,
  suite: 'examples',
  timeout: 300,
)

test(
  'demos',
  python,
  args: files('test_demos.py'),
  depends: demos,
  env: examples_env,
  suite: 'examples',
  timeout: 300,
)

test(
  'echo',
  python,
  args: files('test_echo.py'),
  depends: ringpool_echo,
  env: examples_env,
  suite: 'examples',
  timeout: 300,
)

test(
  'udp_echo',
  python,
  args: files('test_udp_echo.py'),
  depends: udp_echo,
  env: examples_env,
  suite: 'examples',
  timeout: 300,
)

test(
  'kv',
  python,
  args: files('test_kv.py'),
  depends: ringpool_kv,
  env: examples_env,
  suite: 'examples',
  timeout: 300,
)

foreach name, program : embedders
  test(
    program.name(),
    python,
    args: files('test_embed.py'),
    depends: program,
    env: examples_env + {'RINGPOOL_HOST': name},
    suite: 'examples',
    timeout: 300,
  )
endforeach

if is_variable('ringpool_httpd')
  foreach name : ['httpd', 'httpd_conditions', 'httpd_overload']
    test(
      name,
      python,
      args: files('test_' + name + '.py'),
      depends: ringpool_httpd,
      env: examples_env,
      suite: 'examples',
      timeout: 300,
    )
  endforeach
endif

if is_variable('ringpool_outbox')
  test(
    'outbox',
    with_redis,
    args: [python.full_path(), files('test_outbox.py')],
    depends: ringpool_outbox,
    env: examples_env,
    suite: 'examples',
    timeout: 300,
  )
endif
