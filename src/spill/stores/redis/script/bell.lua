-- An idle consumer waits for the stream's next entry. Jobs that become due without one, such as
-- those that are given back, ring the bell: a second stream, of one entry that soon expires.
--
-- The poll finds those jobs too, so nothing fails if an ACL forbids the bell. That is why it is not
-- among KEYS, which the server checks beforehand.
local bell = '{' .. stream .. '}:bell'
local POLL_MS, BELL_MS = 250, 1000

-- Whether this step has done something that idle consumers should hear of.
local has_news = false

local function bell_works()
	if not (allowed('XADD', bell, '*', 'by', me) and allowed('XRANGE', bell, '-', '+') and
		allowed('PEXPIRE', bell, BELL_MS) and allowed('DEL', bell)) then
		return false
	end
	local kind = kind_of(bell)
	return kind == 'none' or kind == 'stream'
end

local function ring_bell()
	if not bell_works() then return end
	call('XADD', bell, 'MAXLEN', 1, '*', 'by', me)
	call('PEXPIRE', bell, BELL_MS)
end

-- Returns the entries after which to listen to the stream and the bell, as far as that is allowed.
local function where_to_listen()
	if not allowed('XREAD', 'STREAMS', stream, 0) then return end
	if not bell_works() then return position end
	local last = call('XRANGE', bell, '-', '+')[1]
	return position, last and last[1] or '0-0'
end
