-- Every step of the Redis store, as one atomic call. ARGV is the step, the caller's name, and the
-- step's own arguments. This file becomes a C string, so it has no double quote or backslash.
local stream, meta, leases, claims, delayed, aside, parked, returned = unpack(KEYS)
local step, me = ARGV[1], ARGV[2]
local FORMAT, GROUP, LEASE_MS, BATCH = 1, 'ringpool', 4000, 256
local READY, RETRY, ASIDE, DONE, IN_TURN, SUSPECT = '0', '1', '2', '3', '4', '5'
local call = redis.call

local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local kind = call('TYPE', meta).ok
if kind == 'none' and call('EXISTS', unpack(KEYS)) == 0 then
	call('HSET', meta, 'format', FORMAT)
	-- Redis undoes nothing when a script fails, and half a store would pass for a foreign one.
	local made = redis.pcall('XGROUP', 'CREATE', stream, GROUP, '0', 'MKSTREAM')
	if made.err then
		call('HDEL', meta, 'format')
		return made
	end
	kind = 'hash'
end
local format = kind == 'hash' and tonumber(call('HGET', meta, 'format'))
if not format or call('TYPE', stream).ok ~= 'stream' then
	return redis.error_reply('FOREIGN those keys are not a ringpool store')
elseif format > FORMAT then
	return redis.error_reply('NEWER the store has format ' .. format .. ', newer than ' .. FORMAT)
end

-- A full server refuses a script only at its first write. This one it allows, so it can drain.
if step ~= 'append' and step ~= 'list' then
	call('HDEL', meta, 'nothing')
end

-- A job is {id, handler, attempts, error, payload}. In the stream, deliveries add to its attempts.
-- A stream grows only at its end, so a job that belongs `after` an earlier place gets a half. It
-- uses up a place all the same, which keeps the next spill's direct jobs behind it.
local function enqueue(job, after)
	local newest = call('HINCRBY', meta, 'newest', 1)
	return call('XADD', stream, '*', 'id', job[1], 'handler', job[2], 'attempts', job[3],
		'error', job[4], 'payload', job[5], 'place', after and after + 0.5 or newest)
end

local function place_of(entry)
	return entry[2][11] == 'place' and tonumber(entry[2][12]) or 0
end

-- An entry that something else has added gets no handler, and so is set aside.
local function job_of(entry)
	local fields = entry[2]
	if tonumber(fields[2]) and tonumber(fields[6]) and tonumber(fields[8]) and fields[10] then
		return {fields[2], fields[4], tonumber(fields[6]), tonumber(fields[8]), fields[10]}
	end
	return {(string.gsub(entry[1], '-', '')), '', 0, 0, table.concat(fields, ' ')}
end

-- An append whose reply was lost is repeated, so a job may be here already.
local function park(job, fate, delay_ms)
	call('ZREM', fate == RETRY and aside or delayed, job[1])
	call('HSET', parked, job[1], cmsgpack.pack(job))
	call('ZADD', fate == RETRY and delayed or aside, now + (fate == RETRY and delay_ms or 0), job[1])
end

local function unpark(set, id)
	local job = cmsgpack.unpack(call('HGET', parked, id))
	call('HDEL', parked, id)
	call('ZREM', set, id)
	return job
end

-- Each is {entry id, consumer, idle time, deliveries}.
local function held_by(consumer, count, id)
	return call('XPENDING', stream, GROUP, id or '-', id or '+', count, consumer)
end

-- The consumers 'suspects' and 'returned' are nobody. Their jobs go out in that order, and before
-- those that the group has yet to reach.
local function hand_to(consumer, id, deliveries, ...)
	call('XCLAIM', stream, GROUP, consumer, 0, id, 'RETRYCOUNT', deliveries, 'FORCE', 'JUSTID', ...)
end

local function entry_at(id)
	return call('XRANGE', stream, id, id)[1]
end

-- Jobs that share a place were direct jobs of one spill, so their ids give their order.
local function hand_back(id, deliveries)
	local entry = entry_at(id)
	local job_id = job_of(entry)[1]
	hand_to('returned', id, deliveries)
	call('ZADD', returned, place_of(entry), string.rep('0', 19 - #job_id) .. job_id .. ' ' .. id)
end

-- The set only gives the order. A process that was taken for dead may have finished a job in it,
-- and a step that failed half way may have left one out.
local function next_returned()
	local member = call('ZPOPMIN', returned)[1]
	if not member then return held_by('returned', 1)[1] end
	local held = held_by('returned', 1, string.match(member, '%S+$'))[1]
	if held then return held end
	return next_returned()
end

local function forget(consumer)
	call('XGROUP', 'DELCONSUMER', stream, GROUP, consumer)
	call('ZREM', leases, consumer)
	call('HDEL', claims, consumer)
end

local function renew_lease()
	if held_by(me, 1)[1] then
		call('ZADD', leases, now + LEASE_MS, me)
	else
		forget(me)
	end
end

local function backlog()
	return call('XLEN', stream) + call('ZCARD', delayed)
end

local steps = {}

-- limit, then for each job: fate, delay, attempts, error, id, handler, payload, after
function steps.append()
	local room, count = tonumber(ARGV[3]) - backlog(), 0
	for i = 4, #ARGV, 8 do
		if count >= room then break end
		local job = {ARGV[i + 4], ARGV[i + 5], tonumber(ARGV[i + 2]), tonumber(ARGV[i + 3]), ARGV[i + 6]}
		if ARGV[i] == READY then
			enqueue(job)
		elseif ARGV[i] == IN_TURN then
			hand_back(enqueue(job, ARGV[i + 7]), 0)
		else
			park(job, ARGV[i], ARGV[i + 1])
		end
		count = count + 1
	end
	renew_lease()
	return count
end

-- for each job: fate, delay, attempts, error, entry id
function steps.settle()
	for i = 3, #ARGV, 5 do
		local fate, id = ARGV[i], ARGV[i + 4]
		local entry = fate ~= DONE and held_by(me, 1, id)[1] and entry_at(id)
		local job = entry and job_of(entry)
		if job and fate == READY then
			hand_back(id, ARGV[i + 2] - job[3])
		elseif job and fate == SUSPECT then
			hand_to('suspects', id, ARGV[i + 2] - job[3])
		elseif job or fate == DONE then
			if job then
				job[3], job[4] = tonumber(ARGV[i + 2]), tonumber(ARGV[i + 3])
				park(job, fate, ARGV[i + 1])
			end
			call('XACK', stream, GROUP, id)
			call('XDEL', stream, id)
		end
	end
	renew_lease()
	return 0
end

-- A claim whose reply never arrived would otherwise stay with a caller that knows nothing of it.
local function undo_lost_claim(last_heard)
	local last = call('HGET', claims, me)
	last = last and cmsgpack.unpack(last)
	if not last or last[1] <= last_heard then return end
	for _, id in ipairs(last[2]) do
		local held = held_by(me, 1, id)[1]
		if held and last[3] then
			hand_to('suspects', id, held[4] - 1)
		elseif held then
			hand_back(id, held[4] - 1)
		end
	end
	call('HDEL', claims, me)
end

-- If the caller was cut off, the others may have been too, and get time to come back.
local function take_over_from_the_dead(last_seen)
	for _, dead in ipairs(call('ZRANGEBYSCORE', leases, '-inf', now + LEASE_MS / 2)) do
		if last_seen > 0 and now - last_seen > LEASE_MS / 2 then
			call('ZADD', leases, now + LEASE_MS, dead)
		elseif dead ~= me and tonumber(call('ZSCORE', leases, dead)) <= now then
			for _, held in ipairs(held_by(dead, 1000000)) do hand_to('suspects', held[1], held[4]) end
			forget(dead)
		end
	end
end

local function group_position()
	for _, group in ipairs(call('XINFO', 'GROUPS', stream)) do
		if group[2] == GROUP then return group[8] end
	end
end

-- Returns the entry and its deliveries. XREADGROUP would hand out one with a half place twice.
local position
local function take_next(suspect)
	local held = suspect and held_by('suspects', 1)[1] or next_returned()
	if held then
		return call('XCLAIM', stream, GROUP, me, 0, held[1])[1], held[4] + 1
	end
	local entry
	repeat
		entry = call('XRANGE', stream, '(' .. (position or group_position()), '+', 'COUNT', 1)[1]
		if not entry then return end
		position = entry[1]
	until place_of(entry) % 1 == 0
	hand_to(me, position, 1, 'LASTID', position)
	return entry, 1
end

-- max, bytes, may_alone, this call's number; the number and the time of the last that was answered
function steps.claim()
	local max, bytes, jobs, ids = tonumber(ARGV[3]), tonumber(ARGV[4]), {}, {}
	undo_lost_claim(tonumber(ARGV[7]))
	take_over_from_the_dead(tonumber(ARGV[8]))
	for _, id in ipairs(call('ZRANGEBYSCORE', delayed, '-inf', now, 'LIMIT', 0, math.min(max, BATCH))) do
		enqueue(unpark(delayed, id))
	end

	local suspect = held_by('suspects', 1)[1] ~= nil
	if suspect then max = math.min(max, tonumber(ARGV[5])) end
	while #jobs < max and bytes > 0 do
		local entry, deliveries = take_next(suspect)
		if not entry then break end
		local job = job_of(entry)
		job[3], job[6] = job[3] + deliveries, entry[1]
		jobs[#jobs + 1], ids[#ids + 1], bytes = job, entry[1], bytes - #job[5]
	end
	if ids[1] then call('HSET', claims, me, cmsgpack.pack({tonumber(ARGV[6]), ids, suspect})) end
	renew_lease()

	local soonest = call('ZRANGE', delayed, 0, 0, 'WITHSCORES')[2]
	local more = call('XLEN', stream) > call('XPENDING', stream, GROUP)[1] or
		held_by('suspects', 1)[1] or held_by('returned', 1)[1]
	return {jobs, suspect and ids[1] and 1 or 0, more and 1 or 0, backlog(),
		soonest and math.max(soonest - now, 0) or -1, now,
		tonumber(call('HGET', meta, 'newest')) or 0}
end

-- how many to skip
function steps.list()
	local jobs = {}
	for i, id in ipairs(call('ZRANGE', aside, ARGV[3], ARGV[3] + 7)) do
		jobs[i] = cmsgpack.unpack(call('HGET', parked, id))
	end
	return jobs
end

-- an id; or 0, and how many of the oldest
function steps.requeue()
	local ids = ARGV[3] == '0' and call('ZRANGE', aside, 0, tonumber(ARGV[4]) - 1) or
		{call('ZSCORE', aside, ARGV[3]) and ARGV[3] or nil}
	for _, id in ipairs(ids) do
		local job = unpark(aside, id)
		job[3], job[4] = 0, 0
		enqueue(job)
	end
	renew_lease()
	return #ids
end

function steps.count_aside()
	return call('ZCARD', aside)
end

return steps[step]()
