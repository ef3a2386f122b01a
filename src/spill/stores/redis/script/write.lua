-- The steps that add jobs, and that give claimed ones their fates.

-- Nothing. -> nothing
--
-- It tries a write, so that a replica or a user who may not write is refused from the start.
function steps.open()
	if not may_make then return {} end
	make_missing_keys()
	write_even_if_full()
	return {}
end

-- The limit, and for each job: fate, delay, id, handler, attempts, error, payload, after.
-- -> how many it added
--
-- Its first write is always one that a full server refuses. A direct job uses up a place that it
-- does not need, which keeps the next spill's direct jobs behind it.
function steps.append()
	local room = next_number() - call('XLEN', stream) - call('ZCARD', delayed)
	local count = math.min(room, (#ARGV - args_read) / 8)

	if count <= 0 then return {0} end
	make_missing_keys()
	local first = take_places(count)
	for place = first, first + count - 1 do
		local fate, delay_ms = next_number(), next_number()
		local job = {next_text(), next_text(), next_text(), next_text(), next_text()}
		local after = next_text()
		if fate == READY then
			enqueue(job, place)
		elseif fate == IN_TURN then
			hand_back(enqueue(job, after + 0.5), job, after + 0.5, 0, false)
		else
			job[3], job[4] = tonumber(job[3]), tonumber(job[4])
			park(job, fate, delay_ms)
		end
	end
	return {count}
end

-- Returns the job, and whether its entry is to be deleted.
local function settle_held(id, fate, delay_ms, attempts, result, recovered)
	local entry = entry_at(id)
	if not entry then return nil, true end
	local job = job_of(entry)
	local deliveries = math.max(attempts - job[3], 0)

	if fate == BEGUN then
		hand_to(me, id, deliveries)
	elseif fate == READY then
		hand_back(id, job, place_of(entry), deliveries, recovered)
	else
		job[3], job[4] = attempts, result
		park(job, fate, delay_ms)
		return job, true
	end
	return job, false
end

-- For each job: the entry's id and its fate; unless that is DONE, also delay, attempts, error and
-- recovered. -> how many it settled
function steps.settle()
	local budget, finished, count = new_budget(math.huge), {}, 0

	write_even_if_full()
	while args_remain() and lasts(budget) do
		local id, fate = next_text(), next_number()
		local job, is_finished = nil, fate == DONE
		if not is_finished then
			local delay_ms, attempts, result = next_number(), next_number(), next_number()
			local recovered = next_number() == 1
			if holds(me, id) then
				job, is_finished = settle_held(id, fate, delay_ms, attempts, result, recovered)
			end
			spend(budget, job)
		end
		if is_finished then finished[#finished + 1] = id end
		count = count + 1
	end
	delete_entries(finished)
	return {count}
end

-- An id, or 0 for the oldest; and at most how many. -> how many it put back, and dealt with
function steps.requeue()
	local id, count = next_text(), math.min(next_number(), BATCH)
	local ids = id == '0' and call('ZRANGE', aside, 0, count - 1) or
		{call('ZSCORE', aside, id) and id or nil}

	if not ids[1] then return {0, 0} end
	write_even_if_full()
	make_missing_keys()
	return {move_to_stream(aside, ids, function(job)
		job[2], job[3], job[4] = handler_of(job), 0, 0
	end)}
end
