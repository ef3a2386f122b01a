if not hiredis.found()
  subdir_done()
endif

# The server has no sanitizer's runtime for it.
clock_shim = shared_module('clock-shim', 'clock_shim.c', name_prefix: '', override_options: 'b_sanitize=none')

redis_suites = ['address', 'budgets', 'clock', 'consumers', 'index', 'keys', 'link', 'operators']
redis_test_sources = files('direct.c', 'use.c')
foreach name : redis_suites
  redis_test_sources += files(name + '.c')
endforeach

test_stores += {
  'redis': {
    'sources': redis_test_sources,
    'suites': redis_suites,
    'dependencies': [hiredis, declare_dependency(compile_args: '-DCLOCK_SHIM="@0@"'.format(clock_shim.full_path()))],
    'depends': clock_shim,
    'has_server': true,
    'launcher': with_redis,
  },
}
