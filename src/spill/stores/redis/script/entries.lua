-- Jobs that are due or claimed, which are entries of the stream.
--
-- A job is {id, handler, attempts, error, payload}. An entry cannot be changed, so attempts that
-- begin while it is in the stream are counted as its deliveries.
--
-- An entry that the group has reached is held by a consumer, or else by a queue, which is a
-- consumer that is nobody. The queue 'suspects' has the jobs of the dead, and 'returned' those that
-- were given back. Each has lanes for every handler that some consumer lacks, such as
-- 'returned:0:mail'.

-- As in store.h.
local READY, DELAYED, ASIDE, DONE, IN_TURN, BEGUN = 0, 1, 2, 3, 4, 5
local IS_DUE, IS_CLAIMED, IS_DELAYED, IS_ASIDE = 0, 1, 2, 3

-- For index.lua: the ids of the entries that this step has added, of their jobs, and of the entries
-- that it has deleted.
local new_entries, new_jobs, deleted_entries = {}, {}, {}

-- Returns the first of that many new places.
local function take_places(count)
	return call('HINCRBY', meta, 'newest', count) - count + 1
end

-- A stream grows only at its end, so a job that belongs after an earlier place gets a half. The
-- caller must hand such an entry to a queue, since release 1.0 passes over it. Returns its id.
local function enqueue(job, place)
	local id = call('XADD', stream, '*', 'id', job[1], 'handler', job[2], 'attempts', job[3],
		'error', job[4], 'payload', job[5], 'place', place)
	local count = #new_entries + 1

	new_entries[count], new_jobs[count] = id, job[1]
	return id
end

local function entry_at(id)
	return call('XRANGE', stream, id, id)[1]
end

local function first_entry(from, to)
	return call('XRANGE', stream, from, to, 'COUNT', '1')[1]
end

local function entry_after(id)
	return first_entry('(' .. id, '+')
end

local function place_of(entry)
	return entry[2][11] == 'place' and tonumber(entry[2][12]) or 0
end

-- An entry that something else has added gets no handler, and so is set aside.
local function job_of(entry)
	local fields = entry[2]
	local attempts, result = tonumber(fields[6]), tonumber(fields[8])
	if attempts and result and fields[10] and tonumber(fields[2]) then
		return {fields[2], fields[4], attempts, result, fields[10]}
	end
	return {(string.gsub(entry[1], '-', '')), '', 0, 0, table.concat(fields, ' ')}
end

-- A handler's name ends at a NUL. parked.lua says what may follow.
local function handler_of(job)
	return string.match(job[2], '^%Z*')
end

-- Returns the queue and the handler, if `holder` is a lane.
local function lane_of(holder)
	return string.match(holder, '^(%l+):%d+:(.*)$')
end

local function precedes(id, other)
	local time_ms, number = string.match(id, '(%d+)-(%d+)')
	local other_ms, other_number = string.match(other, '(%d+)-(%d+)')
	if time_ms == other_ms then return tonumber(number) < tonumber(other_number) end
	return tonumber(time_ms) < tonumber(other_ms)
end

local function is_queue(holder)
	return holder == 'suspects' or holder == 'returned' or lane_of(holder)
end

-- Each of these is {entry id, holder, idle time, deliveries}.
local function held_by(holder, count)
	return call('XPENDING', stream, GROUP, '-', '+', count, holder)
end

local function holding_of(id)
	return position and call('XPENDING', stream, GROUP, id, id, '1')[1]
end

local function holds(holder, id)
	local held = holding_of(id)
	return held and held[2] == holder and held
end

-- Returns how many entries each holder has, if any, and their sum.
local function holdings()
	local counts, summary = {}, position and call('XPENDING', stream, GROUP) or {0}
	for _, pair in ipairs(summary[4] or {}) do counts[pair[1]] = tonumber(pair[2]) end
	return counts, summary[1]
end

local function hand_to(holder, id, deliveries)
	call('XCLAIM', stream, GROUP, holder, '0', id, 'RETRYCOUNT', deliveries, 'FORCE', 'JUSTID')
end

-- Jobs that share a place were direct jobs of one spill, so their ids give their order.
local function returned_member(id, job)
	return string.rep('0', 19 - #job[1]) .. job[1] .. ' ' .. id
end

local function hand_back(id, job, place, deliveries, recovered)
	hand_to(recovered and 'suspects' or 'returned', id, deliveries)
	if not recovered then call('ZADD', returned, place, returned_member(id, job)) end
	has_news = true
end

local function delete_entries(ids)
	if not ids[1] then return end
	call('XACK', stream, GROUP, unpack(ids))
	call('XDEL', stream, unpack(ids))
	for i = 1, #ids do deleted_entries[#deleted_entries + 1] = ids[i] end
end

-- The fields of a job in an answer are those of `enum field` in call.c.
local function answer_entry(id, job, deliveries, recovered, state)
	answer_jobs[#answer_jobs + 1] = {job[1], job[2], job[3] + deliveries, job[4], job[5], id,
		deliveries, recovered and 1 or 0, state}
end
