-- Time, in milliseconds.
--
-- Scores are by the server's wall clock, `now`, which may be set back. `steady` is that clock plus
-- the sum of such steps, `skew`. A step shows when `steady` falls behind a time that has surely
-- passed: the last that was stored, or the caller's `earliest`, which is the last that it was told
-- plus what its own monotonic clock has counted since. The skew only ever rises to meet such a
-- bound, so a step counts once, however many callers notice it.
local SMALLEST_STEP = 200

local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local skew, steady, stepped_back

local function read_clock()
	local passed = math.max(earliest, tonumber(call('HGET', meta, 'seen')) or 0)

	skew = tonumber(call('HGET', meta, 'skew')) or 0
	stepped_back = passed - (now + skew) > SMALLEST_STEP
	if stepped_back then skew = passed - now end
	steady = now + skew
end

local clock_saved = false

-- Goes with every write of a time. `sweep` has the next claims correct the delayed jobs' scores.
local function save_clock()
	if clock_saved or call('EXISTS', meta) == 0 then return end
	clock_saved = true
	call('HSET', meta, 'seen', steady)
	if stepped_back then call('HSET', meta, 'skew', skew, 'sweep', '0 0') end
end
