# shellcheck shell=bash disable=SC2154  # tests/kernels/run sets the variables
# Which tests a machine runs: those of Meson's list that $names, $driver and $with_stress leave.

stress_divisor=5 # an emulated machine plays this many times fewer rounds

# query FILTER: applies a jq filter to each chosen test.
query() {
	jq -r ".[] | $1" <<<"$tests"
}

checks_cp() {
	((${#names[@]} == 0)) || is_one_of ringpool-cp "${names[@]}"
}

# Puts the chosen tests in $tests, as JSON. Each has a list of its `files`, with absolute paths:
# Meson names a program that is another's argument relative to the build folder.
choose_tests() {
	local name known

	compile build.ninja
	tests=$(meson introspect --tests "$build" | jq --arg build "$build" --arg driver "$driver" \
		--argjson with_stress "$with_stress" --argjson divisor "$stress_divisor" '
		def in_suite($name): any(.suite[]; sub(".*:"; "") == $name);
		def is_stress:
			in_suite("stress") and any(.files[]; startswith($build + "/tests/stress/"));
		def is_named: .name | IN($ARGS.positional[] | ., "\(.)-\($driver)");
		def with_fewer_rounds:
			reduce (.cmd | indices("-r")[] + 1) as $i
				(.; .cmd[$i] |= (tonumber / $divisor | ceil | tostring));

		map(.files = [.cmd[], .env[] | select(contains("/"))
				| if startswith("/") then . else "\($build)/\(.)" end]
			| select($driver == "" or in_suite($driver))
			| if $ARGS.positional == []
				then select(in_suite("core") or ($with_stress and is_stress))
				else select(is_named and (in_suite("core") or is_stress))
			end
			| if is_stress then with_fewer_rounds else . end)' --args "${names[@]}")

	known=$(query .name)
	[[ $known || ${#names[@]} != 0 ]] || die "Meson has no core test${driver:+ in the suite $driver}"
	for name in "${names[@]}"; do
		[[ $name == ringpool-cp ]] || grep -qxF -e "$name" -e "$name-$driver" <<<"$known" ||
			die "no core or stress test '$name'${driver:+ in the Meson suite $driver}"
	done
}

# Prints the path of each file that the plan needs. Some are not built yet, and some are folders.
plan_files() {
	query '.files[]' | sort -u
	! checks_cp || printf '%s\n' "$build/examples/ringpool-cp"
}

compile_tests() {
	local targets

	mapfile -t targets < <(meson introspect --targets "$build" | jq -r '.[].filename[]' |
		grep -xFf <(plan_files))
	compile "${targets[@]#"$build"/}"
}

# Prints the commands for init.sh.
print_plan() {
	local cp_driver

	jq -nr --arg build "$build" '@sh "cd \($build)"'
	query '"run_test " + ([.name, .timeout, (.env | to_entries[] | "\(.key)=\(.value)"), .cmd[]]
		| @sh)'
	checks_cp || return 0
	for cp_driver in "${known_drivers[@]}"; do
		[[ ${driver:-$cp_driver} != "$cp_driver" ]] || echo "check_cp $cp_driver"
	done
}

# Prints the seconds after which the machine itself has hung. They allow for the boot, for each
# test, and for the longest one to hang and be reported.
plan_limit_s() {
	jq "120 + length * $seconds_per_test + (map(.timeout) | max // 30) * $slowdown" <<<"$tests"
}
