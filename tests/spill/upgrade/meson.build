# Only the script `run` builds these, since its tests need the repository's history.
executable('agent', 'agent.c', dependencies: ringpool_spill_dep, build_by_default: false)
shared_module(
  'kill_at',
  'kill_at.c',
  dependencies: cc.find_library('dl', required: false),
  build_by_default: false,
)
