# Only clang can link it, and only tests/fuzz/run asks for it. It is in every build so that
# clang-tidy finds its flags.
executable(
  'fuzz-request',
  'request.c',
  c_args: cc.get_supported_arguments('-fsanitize=fuzzer-no-link'),
  link_args: '-fsanitize=fuzzer',
  dependencies: http_dep,
  build_by_default: false,
)
