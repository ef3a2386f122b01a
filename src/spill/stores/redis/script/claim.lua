-- The claim, which is also a consumer's heartbeat and does the store's housekeeping.
--
-- `taking` is a claim under way: its `max`, its `budget`, the rule by which it `leaves` jobs to
-- others, the `holders` when it began, the `ids` of the entries that it has taken, and how many of
-- those were `recovered`. A function that takes from a source returns whether it reached the end.
local CLAIM_BATCH = 1024

-- No entry is idle for this long, so an XCLAIM that asks for it gets only one without a holder.
local FOR_EVER_MS = '9000000000000000000'

local function wants_more(taking)
	return #taking.ids < taking.max and lasts(taking.budget)
end

-- A job that is left for another consumer goes to its lane, where no other claim looks at it again.
local function holder_for(taking, queue, job)
	return taking.leaves(handler_of(job)) and open_lane(queue, job) or me
end

local function note_taken(taking, queue, id, job, deliveries)
	taking.ids[#taking.ids + 1] = id
	if queue == 'suspects' then taking.recovered = #taking.ids end
	answer_entry(id, job, deliveries, queue == 'suspects')
end

local function take_held(taking, queue, held)
	local id, entry = held[1], entry_at(held[1])
	local job = entry and job_of(entry)

	spend(taking.budget, job)
	if not job then return delete_entries({id}) end
	local holder = holder_for(taking, queue, job)
	hand_to(holder, id, held[4])
	if holder == me then note_taken(taking, queue, id, job, held[4]) end
end

-- Takes from a queue and its lanes, the oldest entry first, so that no handler starves.
local function take_queued(taking, queue)
	local firsts = {}
	for holder in pairs(taking.holders) do
		local its_queue, handler = lane_of(holder)
		if holder == queue or its_queue == queue and not taking.leaves(handler) then
			firsts[holder] = held_by(holder, 1)[1]
		end
	end
	while wants_more(taking) do
		local oldest
		for _, held in pairs(firsts) do
			if not oldest or precedes(held[1], oldest[1]) then oldest = held end
		end
		if not oldest then return true end
		take_held(taking, queue, oldest)
		firsts[oldest[2]] = held_by(oldest[2], 1)[1]
	end
end

-- The set only gives the order. A process that was taken for dead may have finished a job in it,
-- and a step that failed half way may have left one out.
local function take_in_place_order(taking)
	while wants_more(taking) do
		local member = call('ZPOPMIN', returned)[1]
		if not member then return true end
		local held = holds('returned', string.match(member, '%S+$'))
		if held then take_held(taking, 'returned', held) else spend(taking.budget) end
	end
end

-- XREADGROUP could not stop at a number of bytes, and would hand out entries that a queue holds.
local function take_unreached(taking)
	while wants_more(taking) do
		local entry = entry_after(position)
		if not entry then return true end
		local job = job_of(entry)
		local holder = holder_for(taking, 'returned', job)

		position = entry[1]
		spend(taking.budget, job)
		if call('XCLAIM', stream, GROUP, holder, FOR_EVER_MS, position, 'RETRYCOUNT', '0', 'FORCE',
			'JUSTID', 'LASTID', position)[1] and holder == me then
			note_taken(taking, 'returned', position, job, 0)
		end
	end
end

local function take_all(taking)
	return take_queued(taking, 'suspects') and take_in_place_order(taking) and
		take_queued(taking, 'returned') and take_unreached(taking)
end

-- Release 1.0 sets aside a job whose handler it lacks, whoever else has it. This looks once at each
-- job that is set aside after the caller's first claim, and puts those back. They go to their lane,
-- so that it does not happen again. Returns where to go on, and whether there is more to look at.
local function put_back_strays(handlers, score, id)
	if score == 0 then return now + 1, '0', false end
	if score > now + 1 then score, id = now - LEASE_MS, '0' end -- The clock was set back.

	local next_score, next_id = walk(aside, score, id, now, function(job)
		if not handlers[handler_of(job)] or not lacked_a_handler(job) then return end
		job[4] = 0
		hand_to(open_lane('returned', job), enqueue(job, 0.5), 0)
		unpark(aside, job[1])
	end)
	if next_score then return next_score, next_id, true end
	return math.max(score, now), '0', false -- More may come in this very millisecond.
end

-- Whether a queue has jobs, other than those that are left to others.
local function any_queued(holders, leaves)
	for holder in pairs(holders) do
		local _, handler = lane_of(holder)
		if is_queue(holder) and not (handler and leaves(handler)) then return true end
	end
	return false
end

local function ms_to_next_delayed()
	local soonest = call('ZRANGE', delayed, '0', '0', 'WITHSCORES')[2]
	return soonest and math.max(math.min(soonest - now, POLL_MS), 0) or POLL_MS
end

-- As `enum figure` in claim.c.
local function claim_figures(more, has_peers, again_ms, length, ...)
	return {more and 1 or 0, has_peers and 1 or 0, again_ms, length + call('ZCARD', delayed),
		call('HGET', meta, 'newest') or 0, ...}
end

-- For a caller that is no consumer. It writes nothing.
function steps.look()
	local length, holders, held = call('XLEN', stream), holdings()
	local more = length > held or any_queued(holders, function() end) or ms_to_next_delayed() == 0
	return claim_figures(more, call('ZRANGEBYSCORE', leases, now, '+inf', 'LIMIT', '0', '1')[1],
		POLL_MS, length)
end

-- max, bytes, whether the caller would listen, this claim's number, that of the last one that
-- brought it jobs, the steady time of the last that was answered, where put_back_strays() goes on,
-- and the handlers.
function steps.claim()
	local max, bytes, listens = next_number(), next_number(), next_number() == 1
	local number, last_heard, last_time = next_number(), next_number(), next_number()
	local stray_score, stray_id = next_number(), next_text()
	local handlers, record = {}, record_of(me)

	while args_remain() do handlers[next_text()] = true end
	if record and record[1] > number then return {} end -- The caller gave up on this one long ago.
	write_even_if_full()
	make_missing_keys()
	if stepped_back then save_clock() end

	local undone = undo_lost_claim(record, last_heard)
	local holders, held = holdings()
	local peers, more_dead = tend_leases(holders, last_time > 0 and steady - last_time > LEASE_MS / 2)
	local more_to_sweep, more_strays = sweep_delayed(), nil
	stray_score, stray_id, more_strays = put_back_strays(handlers, stray_score, stray_id)
	if has_news then holders, held = holdings() end

	local delayed_ms = ms_to_next_delayed()
	if delayed_ms == 0 and max > 0 then
		move_to_stream(delayed,
			call('ZRANGEBYSCORE', delayed, '-inf', now, 'LIMIT', '0', math.min(max, BATCH)))
		delayed_ms = ms_to_next_delayed()
	end

	local taking = {max = max, budget = new_budget(CLAIM_BATCH, math.max(bytes, 1)), ids = {},
		recovered = 0, holders = holders, leaves = leaving_rule(handlers, peers)}
	local took_all = max > 0 and take_all(taking)
	if taking.budget.count < CLAIM_BATCH then holders, held = holdings() end
	if taking.ids[1] or undone or not record then
		call('HSET', claims, me, cmsgpack.pack({number, taking.ids, taking.recovered, handlers}))
	end

	local length = call('XLEN', stream)
	if took_all and length > held then
		-- An operator has deleted some entries' holder, or moved the group past them.
		call('XGROUP', 'SETID', stream, GROUP, '0')
		took_all = false
	end

	local more = length > held or any_queued(holders, taking.leaves) or more_dead or delayed_ms == 0
	local goes_on = more_dead or more_to_sweep or more_strays or not took_all and #taking.ids < max
	local again_ms = goes_on and 0 or max > 0 and delayed_ms or POLL_MS
	local figures = claim_figures(more, peers[1], again_ms, length, stray_score, stray_id)
	if took_all and listens then figures[8], figures[9] = where_to_listen() end
	return figures
end
