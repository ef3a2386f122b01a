# The calls that a C library may lack. Each HAVE_NAME is 0 or 1; libc.h fills the gaps.
libc_has = {}
foreach name, header : {
  'backtrace': 'execinfo.h',
  'preadv2': 'sys/uio.h',
  'pwritev2': 'sys/uio.h',
  'statx': 'sys/stat.h',
  'swapcontext': 'ucontext.h',
  'tgkill': 'signal.h',
}
  # With the header alone, has_function() would accept a call that is linkable but not declared.
  found = (
    cc.has_header_symbol(header, name, args: '-D_GNU_SOURCE')
    and cc.has_function(name, prefix: '#include <@0@>'.format(header), args: '-D_GNU_SOURCE')
  )
  libc_has += {name: found}
  add_project_arguments('-DHAVE_@0@=@1@'.format(name.to_upper(), found.to_int()), language: 'c')
endforeach

# The parts of context.c that are compiled apart from the core, and never under a sanitizer.
context_swap_source = files('context/swap.c')
context_sources = context_swap_source + files('context/leak_roots.c', 'context/sanitizers.c')
context_sources += {
  'aarch64': files('context/arm64.S'),
  'x86_64': files('context/x86_64.S'),
}.get(host_machine.cpu_family(), [])
context_args = get_option('b_sanitize') == 'none' ? [] : ['-fno-sanitize=all']
