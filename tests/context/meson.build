libm = cc.find_library('m', required: false)
context_tests = executable(
  'context',
  'context.c',
  link_args: '-Wl,--wrap=makecontext',
  dependencies: [harness_dep, libm],
)
tests += {'context': {'command': context_tests, 'suite': 'core', 'timeout': 120}}

# Once more with each way of swapping. The linker takes this swap.c in place of the archive's.
foreach way : libc_has['swapcontext'] ? ['plain', 'shadow'] : []
  define = '-DRINGPOOL_SWAP=SWAP_' + way.to_upper()
  forced = static_library(
    'swap-' + way,
    context_swap_source,
    c_args: core_args + context_args + [define],
    include_directories: core_include,
  )
  program = executable(
    'context-' + way,
    'context.c',
    c_args: '-DSWAPS_' + way.to_upper(),
    link_whole: forced,
    link_args: '-Wl,--wrap=makecontext',
    dependencies: [harness_dep, libm],
  )
  tests += {program.name(): {'command': program, 'suite': 'core', 'timeout': 120}}

  if is_variable('exceptions')
    program = executable(
      'exceptions-' + way,
      objects: exceptions.extract_all_objects(recursive: false),
      link_whole: forced,
      link_language: 'cpp',
      dependencies: harness_dep,
    )
    tests += {program.name(): {'command': program, 'suite': 'core', 'timeout': 120}}
  endif
endforeach

# A user's program under each tool: only it is instrumented, and it links the ordinary library.
if get_option('b_sanitize') == 'none'
  judge = [find_program('python3').full_path(), files('judge.py')]
  foreach tool, flags : {
    'asan': ['-fsanitize=address'],
    'tsan': ['-fsanitize=thread'],
    'valgrind': [],
  }
    if (
      tool == 'valgrind' ? find_program(tool, required: false).found()
      : cc.has_multi_link_arguments(flags)
    )
      program = executable(
        'fibers-' + tool,
        'users_fibers.c',
        c_args: flags,
        link_args: flags,
        dependencies: ringpool_dep,
      )
      tests += {
        program.name(): {'command': [judge, tool, program], 'suite': 'tools', 'timeout': 300},
      }
    endif
  endforeach
endif
