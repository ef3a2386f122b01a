-- Runs the step. The answer is {the steady time, jobs, figures}.
local refusal = objection()
if refusal then return redis.error_reply(refusal) end
read_clock()

local figures = steps[step]()
update_index()

-- Any step keeps a consumer alive, since a long series of them holds up its claims.
local my_lease = step ~= 'claim' and step ~= 'close' and lease_of(me)
if my_lease then keep_up(me, my_lease) end
if has_news and call('ZCARD', leases) > (lease_of(me) and 1 or 0) then ring_bell() end
return {steady, answer_jobs, figures}
