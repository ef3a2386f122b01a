hiredis = dependency('hiredis', version: '>= 0.14', required: get_option('redis'))
if not hiredis.found()
  subdir_done()
endif

store_sources += files(
  'address.c',
  'bell.c',
  'call.c',
  'claim.c',
  'link.c',
  'manage.c',
  'store.c',
)
store_dependencies += hiredis
store_args += '-DRINGPOOL_REDIS'

# Each part uses only those before it.
redis_script_parts = ['keys', 'clock', 'bell', 'entries', 'index', 'parked', 'consumers']
redis_script_parts += ['claim', 'write', 'inspect', 'search', 'main']
redis_script = ''
foreach part : redis_script_parts
  redis_script += import('fs').read('script' / part + '.lua')
endforeach
redis_script = redis_script.replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n')
configure_file(output: 'script.h', configuration: {'REDIS_SCRIPT': '"' + redis_script + '"'})
