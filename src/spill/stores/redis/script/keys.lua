-- The files of this folder, joined in the order of meson.build, are one script. A run of it is one
-- step of the store, and is atomic. docs/spill-redis.md describes the keys.
--
-- Release 1.0 may be using the same keys, so every job is always somewhere that it looks. And an
-- ACL may allow no more than its keys and commands, so only the bell and the index use others.
--
-- Constants go to commands as text, since the server is slow to format a number.
--
-- This file reads the arguments, and sees that the keys are ours.
local stream, meta, leases, claims, delayed, aside, parked, returned = unpack(KEYS)
local KINDS = {'stream', 'hash', 'zset', 'hash', 'zset', 'zset', 'hash', 'zset'}
local FORMAT, GROUP = 1, 'ringpool'
local call = redis.call

local args_read = 0

local function next_text()
	args_read = args_read + 1
	return ARGV[args_read]
end

local function next_number()
	return tonumber(next_text())
end

local function args_remain()
	return args_read < #ARGV
end

-- Every step begins with these. `earliest` is for clock.lua, and is 0 in a caller's first step.
local step, me, may_make, earliest = next_text(), next_text(), next_number() == 1, next_number()

-- A step reads its own arguments, adds to `answer_jobs`, and returns a list of figures.
local steps, answer_jobs = {}, {}

local function allowed(...)
	local known, answer = pcall(redis.acl_check_cmd, ...)
	return known and answer
end

local function kind_of(key)
	return call('TYPE', key).ok
end

local function group_position()
	if kind_of(stream) ~= 'stream' then return end
	for _, group in ipairs(call('XINFO', 'GROUPS', stream)) do
		if group[2] == GROUP then return group[8] end
	end
end

-- The last entry that the group has reached, or nil if the stream or the group has been deleted.
local position = group_position()
local format = kind_of(meta) == 'hash' and tonumber(call('HGET', meta, 'format'))

local function first_is_in(set, hash)
	local first = call('ZRANGE', set, '0', '0')[1]
	return first and call('HGET', hash, first)
end

-- An operator may have deleted any of the keys. What is left must show that it is ours.
local function remains_are_ours()
	for i, key in ipairs(KEYS) do
		local kind = kind_of(key)
		if kind ~= 'none' and kind ~= KINDS[i] then return false end
	end
	if format or call('EXISTS', meta) == 1 then return format end
	if call('EXISTS', stream) == 1 then return position end
	return earliest > 0 or first_is_in(delayed, parked) or first_is_in(aside, parked) or
		first_is_in(leases, claims)
end

-- Returns why the keys may not be used, if they may not.
local function objection()
	if format and format > FORMAT then
		return 'NEWER the store has format ' .. format .. ', newer than ' .. FORMAT
	elseif format and position then
		return nil
	elseif call('EXISTS', unpack(KEYS)) == 0 then
		return not may_make and 'MISSING there is no such store'
	end
	return not remains_are_ours() and 'FOREIGN those keys are not a ringpool store'
end

local function make_missing_keys()
	if not position then
		call('XGROUP', 'CREATE', stream, GROUP, '0', 'MKSTREAM')
		position = '0-0'
	end
	if not format then call('HSET', meta, 'format', FORMAT) end
end

-- A full server refuses a script only at its first write, and never refuses this one, which
-- changes nothing. Every step that helps to drain the store begins with it.
local function write_even_if_full()
	call('HDEL', meta, 'nothing')
end

-- The server does nothing else during a step, so each loop has a budget. A job's size is not known
-- until it has been read, so the last one may exceed it.
local BATCH, BATCH_BYTES = 256, 4 * 1024 * 1024

local function new_budget(count, bytes)
	return {count = count or BATCH, bytes = bytes or BATCH_BYTES}
end

local function lasts(budget)
	return budget.count > 0 and budget.bytes > 0
end

local function spend(budget, job)
	budget.count, budget.bytes = budget.count - 1, budget.bytes - (job and #job[5] or 0)
end
