# What CMake's find_package() reads. Meson's own module for this would need CMake to be installed.
store_modules = []
foreach library : get_variable('store_dependencies', [])
  if library.type_name() == 'pkgconfig'
    store_modules += library.name()
  endif
endforeach

foreach name : ['ringpool-config.cmake', 'ringpool-config-version.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    format: 'cmake@',
    configuration: {
      'VERSION': meson.project_version(),
      'MAJOR': meson.project_version().split('.')[0],
      'POINTER_SIZE': cc.sizeof('void *'),
      'LIBDIR': get_option('prefix') / get_option('libdir'),
      'INCLUDEDIR': get_option('prefix') / get_option('includedir'),
      'STORE_MODULES': ' '.join(store_modules),
    },
    install_dir: get_option('libdir') / 'cmake/ringpool',
  )
endforeach
