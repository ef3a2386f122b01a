-- The index, which leads from a job's id to its entries in the stream.
--
-- It is a sorted set of entries' ids, each scored by the last digits of its job's id. It is only a
-- hint, since release 1.0 and operators change the stream without it:
--
-- - It may lack entries. Those come after the entry that `meta` calls `indexed`, or else are in a
--   gap: a member that is a range, 'FROM TO', with a score below 0 and below every earlier gap's.
-- - It may have members whose entries have gone. They are swept out once they are the majority.
--
-- Like the bell, it is not among KEYS, and a caller whose ACL forbids it does without.
local index = '{' .. stream .. '}:index'
local SWEEP_BATCH = 1024

-- Returns false if the caller may not use the index with this command.
local function index_size(command)
	local size = allowed(command, index, '0', '0') and redis.pcall('ZCARD', index)
	return type(size) == 'number' and size
end

-- A score holds 15 digits exactly.
local function score_of(job_id)
	return string.match(job_id, '%d+$', -15) or '0'
end

-- Where the entries begin that have come since the index was last updated.
local function start_of_tail(size)
	return '(' .. (size > 0 and call('HGET', meta, 'indexed') or '0-0')
end

local function range_of(member)
	local from, to = string.match(member, '(%S+) (%S+)')
	return from or member, to or member
end

-- Lua can pass a command only a few thousand arguments. Returns the sum of the replies.
local function call_in_parts(command, words)
	local sum = 0
	for i = 1, #words, 2048 do
		sum = sum + call(command, index, unpack(words, i, math.min(i + 2047, #words)))
	end
	return sum
end

local function index_new_entries(size)
	local words, to = {}, '(' .. new_entries[1]
	local missed = first_entry(start_of_tail(size), to)

	if missed then
		local lowest = tonumber(call('ZRANGE', index, '0', '0', 'WITHSCORES')[2]) or 0
		call('ZADD', index, math.min(lowest, 0) - 1, missed[1] .. ' ' .. to)
	end
	for i, id in ipairs(new_entries) do words[2 * i - 1], words[2 * i] = score_of(new_jobs[i]), id end
	call_in_parts('ZADD', words)
	call('HSET', meta, 'indexed', new_entries[#new_entries])
end

-- Returns the member's first job, or else removes the member.
local function keep_if_used(member)
	local entry = first_entry(range_of(member))
	if entry then return job_of(entry) end
	call('ZREM', index, member)
end

-- It looks at more members than the step has added, so that it keeps up with any producer.
local function sweep_index()
	local size, budget = call('ZCARD', index), new_budget(SWEEP_BATCH + 2 * #new_entries)
	local rank = tonumber(call('HGET', meta, 'swept')) or 0

	if rank >= size or size <= budget.count then rank = 0 end
	for _, member in ipairs(call('ZRANGE', index, rank, rank + budget.count - 1)) do
		local job = keep_if_used(member)
		if job then rank = rank + 1 end
		spend(budget, job)
		if not lasts(budget) then break end
	end
	if call('EXISTS', meta) == 1 then call('HSET', meta, 'swept', rank) end
end

-- Ends every step. One that has work to do here has written already, so a full server allows it.
local function update_index()
	local size = (new_entries[1] or deleted_entries[1] or step == 'claim') and index_size('ZADD')
	if not size then return end

	size = size - call_in_parts('ZREM', deleted_entries)
	if new_entries[1] then index_new_entries(size) end
	if size > 0 and size > 2 * call('XLEN', stream) then sweep_index() end
end
