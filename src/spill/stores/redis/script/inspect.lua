-- The steps that count and list jobs. They make no key, so any may be missing.

-- The jobs of a consumer whose lease has run out are due, although nobody has taken them over yet.
local function is_claimant(holder)
	return not is_queue(holder) and (lease_of(holder) or math.huge) > now
end

local function state_of(held)
	return held and is_claimant(held[2]) and IS_CLAIMED or IS_DUE
end

local function answer_held(id, job, held)
	local state = state_of(held)
	local recovered = held and state == IS_DUE and (lane_of(held[2]) or held[2]) ~= 'returned'
	answer_entry(id, job, held and held[4] or 0, recovered, state)
end

local function answer_parked(set, job, score)
	local left = set == delayed and math.max(score - now, 0) or 0
	local state = set == aside and IS_ASIDE or left > 0 and IS_DELAYED or IS_DUE
	answer_jobs[#answer_jobs + 1] = {job[1], job[2], job[3], job[4], job[5], '0-0', 0, 0, state, left}
end

local function time_of(id)
	return tonumber(string.match(id, '^%d+'))
end

-- Nothing. -> the jobs in each state, and for how long the first has been due
function steps.count()
	local holders, held = holdings()
	local length, claimed, since = call('XLEN', stream), 0, now
	for holder, count in pairs(holders) do
		if is_claimant(holder) then
			claimed = claimed + count
		else
			since = math.min(since, time_of(held_by(holder, 1)[1][1]))
		end
	end
	local unreached = length > held and entry_after(position or '0-0')
	if unreached then since = math.min(since, time_of(unreached[1])) end

	local ripe = rank_after(delayed, now + 1, '')
	if ripe > 0 then since = math.min(since, call('ZRANGE', delayed, 0, 0, 'WITHSCORES')[2]) end

	claimed = math.min(claimed, length) -- XTRIM leaves holdings behind.
	local due = length - claimed + ripe
	return {due, claimed, call('ZCARD', delayed) - ripe, call('ZCARD', aside),
		due > 0 and now - since or 0}
end

-- A state, and the entry after which to go on. -> the next such entry, or nothing at the end
function steps.list_entries()
	local state, id, budget = next_number(), next_text(), new_budget()
	while lasts(budget) do
		local entry, held
		if state == IS_CLAIMED then
			held = position and call('XPENDING', stream, GROUP, '(' .. id, '+', 1)[1]
			if not held then return {} end
			id, entry = held[1], state_of(held) == state and entry_at(held[1])
		else
			entry = entry_after(id)
			if not entry then return {} end
			id, held = entry[1], holding_of(entry[1])
		end
		local job = entry and job_of(entry)
		if job and state_of(held) == state then answer_held(id, job, held) end
		spend(budget, job)
	end
	return {id}
end

-- A state, and the SCORE-ID after which to go on. -> the next such pair, or nothing at the end
function steps.list_parked()
	local state = next_number()
	local score, id = string.match(next_text(), '(%d+)-(%d+)')
	local set = state == IS_ASIDE and aside or delayed

	score = tonumber(score)
	if state == IS_DELAYED and score <= now then score, id = now + 1, '' end
	score, id = walk(set, score, id, state == IS_DUE and now or math.huge, function(job, its_score)
		answer_parked(set, job, its_score)
	end)
	return {score and math.floor(score) .. '-' .. id}
end
