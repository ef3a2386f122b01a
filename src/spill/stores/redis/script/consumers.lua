-- Who is alive, and which handlers they have.
--
-- A consumer has a lease, and a record in `claims`: {the number of its last claim that changed
-- anything, the ids of the entries that it took, how many of the first were recovered, the set of
-- its handlers}. Release 1.0 deletes both when the lease runs out, and takes over whatever that name
-- holds. A lane has a lease for that reason alone: its jobs are hidden from release 1.0 just while a
-- later one is alive.
local LEASE_MS, RENEW_AFTER_MS, TAKEOVER_BATCH = 4000, 1000, 1024

local function record_of(consumer)
	local packed = call('HGET', claims, consumer)
	return packed and cmsgpack.unpack(packed)
end

local function lease_of(holder)
	return tonumber(call('ZSCORE', leases, holder))
end

local function renew(holder)
	write_even_if_full()
	call('ZADD', leases, now + LEASE_MS, holder)
	save_clock()
end

-- Most calls leave a lease as it is, since a write may cost the server an fsync.
local function keep_up(holder, ends)
	if ends > now + LEASE_MS or ends <= now + LEASE_MS - RENEW_AFTER_MS then renew(holder) end
end

local function forget(holder)
	call('XGROUP', 'DELCONSUMER', stream, GROUP, holder)
	call('ZREM', leases, holder)
	call('HDEL', claims, holder)
end

-- How many more jobs this step may take over, from all of the dead together.
local takeovers_left = TAKEOVER_BATCH

-- Returns whether it may hold more, which are for the next step.
local function take_over(dead)
	local held = held_by(dead, takeovers_left)
	for _, one in ipairs(held) do hand_to('suspects', one[1], one[4]) end
	has_news = has_news or held[1] ~= nil
	takeovers_left = takeovers_left - #held
	if takeovers_left == 0 then return true end
	forget(dead)
	return false
end

-- Returns the end of every lease by name. One that holds jobs and has lost its lease gets another.
local function all_leases(holders)
	local ends, flat = {}, call('ZRANGE', leases, '0', '-1', 'WITHSCORES')
	for i = 1, #flat, 2 do ends[flat[i]] = tonumber(flat[i + 1]) end
	for holder in pairs(holders) do
		if not ends[holder] and holder ~= 'suspects' and holder ~= 'returned' then
			renew(holder)
			ends[holder] = now + LEASE_MS
		end
	end
	return ends
end

-- Renews the leases of the caller and the lanes, and takes over from the dead. Returns the other
-- live consumers, and whether there is more to take over.
--
-- If the caller `was_away`, then the server may have been, or its clock has jumped ahead, and the
-- others get time to show that they live. A lease that is too long was made before a step back.
local function tend_leases(holders, was_away)
	local ends_of, peers, unfinished = all_leases(holders), {}, false

	keep_up(me, ends_of[me] or 0)
	ends_of[me] = nil
	for name, ends in pairs(ends_of) do
		if lane_of(name) then
			if holders[name] then keep_up(name, ends) else forget(name) end
		elseif ends > now or was_away and ends > 0 then
			if ends > now + LEASE_MS or was_away and ends < now + LEASE_MS / 2 then renew(name) end
			peers[#peers + 1] = name
		elseif not unfinished then
			unfinished = take_over(name)
		end
	end
	return peers, unfinished
end

-- Returns a function that says whether a handler's jobs are to be left for one of the peers.
local function leaving_rule(handlers, peers)
	local theirs
	return function(handler)
		if handlers[handler] then return false end
		if not theirs then
			theirs = {}
			for _, peer in ipairs(peers) do
				for name in pairs((record_of(peer) or {})[4] or {}) do theirs[name] = true end
			end
		end
		return theirs[handler]
	end
end

-- Release 1.0 takes over a million jobs from one name, and loses sight of any more.
local LANE_JOBS = 500000

-- Returns the lane of `queue` in which a job is about to be put.
local function open_lane(queue, job)
	local number = math.floor(call('HINCRBY', meta, 'laned', '1') / LANE_JOBS)
	local lane = queue .. ':' .. number .. ':' .. handler_of(job)
	keep_up(lane, lease_of(lane) or 0)
	has_news = true
	return lane
end

-- A claim whose reply never arrived would otherwise stay with a caller that knows nothing of it.
-- Returns whether there was one.
local function undo_lost_claim(record, last_heard)
	if not record or record[1] <= last_heard or not record[2][1] then return false end
	for i, id in ipairs(record[2]) do
		local held = holds(me, id)
		local entry = held and entry_at(id)
		if entry then
			hand_back(id, job_of(entry), place_of(entry), held[4], i <= record[3])
		elseif held then
			delete_entries({id})
		end
	end
	return true
end

-- The number of the last claim that brought the caller jobs. -> nothing
function steps.close()
	write_even_if_full()
	make_missing_keys()
	undo_lost_claim(record_of(me), next_number())
	local holders = holdings()
	for name in pairs(all_leases(holders)) do
		if lane_of(name) and not holders[name] then forget(name) end
	end
	if take_over(me) then call('ZADD', leases, 0, me) end
	if call('EXISTS', leases) == 0 and bell_works() then call('DEL', bell) end
	return {}
end
