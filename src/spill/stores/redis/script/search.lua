-- Finding and removing a job by its id. An append that was repeated may have left several copies.
--
-- A `search` has the job's `id`, whether it `removes`, and the `size` of the index, or 0 without it.

-- Any copy will do for a find, but a removal must reach them all.
local function is_over(search)
	return answer_jobs[1] and not search.removes
end

local function search_parked(search)
	local job = read_parked(search.id)
	for _, set in ipairs({delayed, aside}) do
		local score = tonumber(call('ZSCORE', set, search.id))
		if score and job then answer_parked(set, job, score) end
		if score and search.removes then unpark(set, search.id) end
	end
end

-- Returns the entry's job, whichever that is.
local function search_entry(search, entry)
	local id, job = entry[1], job_of(entry)
	if job[1] ~= search.id then return job end

	local held = holding_of(id)
	answer_held(id, job, held)
	if search.removes and state_of(held) == IS_DUE then
		delete_entries({id})
		call('ZREM', returned, returned_member(id, job))
	end
	return job
end

local function search_index(search)
	local score = score_of(search.id)
	for _, id in ipairs(call('ZRANGEBYSCORE', index, score, score)) do
		local entry = not is_over(search) and entry_at(id)
		if entry then search_entry(search, entry) end
	end
end

-- Reads what the index lacks: the tail, and then each gap, the newest first. A cursor has the score
-- of the gap, the rest of its range, and how many more entries that can have had at the start, since
-- producers may lengthen the tail as fast as it is read. Returns the next cursor, if there is more.
local function search_gaps(search, cursor)
	local score, from, to, left = string.match(cursor, '(%S+) (%S+) (%S+) (%S+)')
	local budget, length = new_budget(), call('XLEN', stream)

	if not score then score, from, to = '-inf', start_of_tail(search.size), '+' end
	left = tonumber(left) or length
	while lasts(budget) do
		if is_over(search) then return end
		local entry = left > 0 and first_entry(from, to)
		if entry then
			spend(budget, search_entry(search, entry))
			from, left = '(' .. entry[1], left - 1
		else
			local gap = search.size > 0 and
				call('ZRANGEBYSCORE', index, '(' .. score, '(0', 'WITHSCORES', 'LIMIT', '0', '1') or {}
			if not gap[1] then return end
			score, left, from, to = gap[2], length, range_of(gap[1])
			-- Gaps that have emptied would otherwise slow every search until the next sweep.
			spend(budget, search.removes and keep_if_used(gap[1]))
		end
	end
	return table.concat({score, from, to, left}, ' ')
end

-- An id, whether to remove the job, and a cursor, which is empty at first. The copies that it finds
-- are in the answer; without payloads, if they were to be removed. -> the next cursor, or nothing
function steps.search()
	local search = {id = next_text()}

	search.removes = next_number() == 1
	search.size = index_size(search.removes and 'ZREM' or 'ZRANGE') or 0
	search_parked(search)
	if search.size > 0 then search_index(search) end

	local cursor = search_gaps(search, next_text())
	if search.removes then
		for _, job in ipairs(answer_jobs) do job[5] = '' end
	end
	return {cursor}
end
