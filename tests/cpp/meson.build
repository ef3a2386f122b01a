# One file for each standard, since C++ is slow to compile. Users' builds may have these warnings.
strict_args = ['-Wpedantic', '-Wshadow', '-Wconversion', '-Wsign-conversion', '-Wold-style-cast']

foreach name, standard : {'lambdas': 'c++17', 'coroutines': 'c++20'}
  program = executable(
    name,
    name + '.cpp',
    cpp_args: strict_args,
    link_args: name == 'coroutines' ? '-Wl,--wrap=ringpool_submit' : [],
    override_options: ['cpp_std=' + standard, 'optimization=0'],
    dependencies: harness_dep,
  )
  tests += {name: {'command': program, 'suite': 'cpp', 'timeout': 120}}
endforeach
