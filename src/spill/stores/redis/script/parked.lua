-- Jobs that are delayed or set aside: in the hash `parked`, and by time in one of two sets.
local ENOENT = -2

-- A delayed job is followed by the steady time at which it is due, from which its score can be
-- worked out again. Release 1.0 reads only the job.
--
-- It sets a job aside with -ENOENT if it lacks the handler, but a handler may fail with that too.
-- Only in the second case have the attempts risen. So a retry notes its attempts after a NUL in the
-- handler's name, which is the one field that release 1.0 passes on without reading all of it.
local function park(job, fate, delay_ms)
	local id = job[1]
	if fate == DELAYED then
		if job[3] > 0 then job[2] = handler_of(job) .. '\0' .. job[3] end
		call('HSET', parked, id, cmsgpack.pack(job, steady + delay_ms))
		call('ZADD', delayed, now + delay_ms, id)
		has_news = has_news or delay_ms <= POLL_MS
	else
		call('HSET', parked, id, cmsgpack.pack(job))
		call('ZADD', aside, now, id)
	end
	-- An append whose reply was lost is repeated, so the job may have been here already.
	call('ZREM', fate == DELAYED and aside or delayed, id)
	save_clock()
end

local function lacked_a_handler(job)
	return job[4] == ENOENT and job[3] == (tonumber(string.match(job[2], '%z(%d+)$')) or 0)
end

-- Returns the job, unless the hash has been deleted, and the steady time if it has one.
local function read_parked(id)
	local packed = call('HGET', parked, id)
	if packed then return cmsgpack.unpack(packed) end
end

local function unpark(set, id)
	call('HDEL', parked, id)
	call('ZREM', set, id)
end

-- How many members come no later than this one, which need not be in the set.
local function rank_after(set, score, id)
	local low, high = 0, call('ZCARD', set)
	while low < high do
		local middle = math.floor((low + high) / 2)
		local found = call('ZRANGE', set, middle, middle, 'WITHSCORES')
		local its_score = tonumber(found[2])
		if its_score < score or its_score == score and found[1] <= id then
			low = middle + 1
		else
			high = middle
		end
	end
	return low
end

-- Calls visit(job, score, steady time) for a budget's worth of the jobs after `score` and `id`, up
-- to the score `last`. Returns the score and id from which to go on, or nothing at the end.
local function walk(set, score, id, last, visit)
	if not call('ZRANGEBYSCORE', set, score, last, 'LIMIT', '0', '1')[1] then return end
	local budget, rank = new_budget(), rank_after(set, score, id)
	local page = call('ZRANGE', set, rank, rank + BATCH - 1, 'WITHSCORES')
	for i = 1, #page, 2 do
		id, score = page[i], tonumber(page[i + 1])
		if score > last then return end
		local job, due = read_parked(id)
		if job then visit(job, score, due) end
		spend(budget, job)
		if not lasts(budget) then return score, id end
	end
end

-- Moves jobs to the end of the stream, as change(job) leaves them. Returns how many it moved, and
-- how many of `ids` it dealt with.
local function move_to_stream(set, ids, change)
	local budget, moved = new_budget(), 0
	for i, id in ipairs(ids) do
		local job = read_parked(id)
		if job then
			if change then change(job) end
			enqueue(job, take_places(1))
			moved = moved + 1
		end
		unpark(set, id)
		spend(budget, job)
		if not lasts(budget) then return moved, i end
	end
	return moved, #ids
end

-- Corrects some scores after a step back, the soonest first. Returns whether more remain.
local function sweep_delayed()
	local score, id = string.match(call('HGET', meta, 'sweep') or '', '(%S+) (.*)')
	if not score then return false end
	score, id = walk(delayed, tonumber(score), id, math.huge, function(job, old, due)
		if due and due - skew < old then call('ZADD', delayed, due - skew, job[1]) end
	end)
	if score then
		call('HSET', meta, 'sweep', score .. ' ' .. id)
	else
		call('HDEL', meta, 'sweep')
	end
	return score ~= nil
end
