-- Takes tokens from one key, all or none. Times are microseconds of the server's clock.
-- Returns whether they were granted, how many are left, and how long until more are due.
local count, limit, period, burst = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]
local stored = redis.call('GET', KEYS[1])
local state = stored and cmsgpack.unpack(stored) or {}

local function save(value, lasts)
  redis.call('SET', KEYS[1], cmsgpack.pack(value), 'PX', math.ceil(lasts / 1000) + 1)
end

if burst then
  -- A token bucket: what was spent, and when.
  local per_token = period / limit
  local spent = math.max(0, (state[1] or 0) - math.max(0, now - (state[2] or now)) / per_token)
  local left = limit + burst - spent
  if count > left then
    return { 0, math.max(0, left), math.ceil((math.max(0, math.floor(left)) + 1 - left) * per_token) }
  end
  save({ spent + count, now }, (spent + count) * per_token)
  return { 1, left - count, 0 }
end

-- A sliding window: runs of calls, oldest first, each as the time of its last call and a count.
local runs, left = {}, limit
for i = 1, #state, 2 do
  if state[i] + period > now then
    runs[#runs + 1] = state[i]
    runs[#runs + 1] = state[i + 1]
    left = left - state[i + 1]
  end
end
if count > left then
  return { 0, math.max(0, left), runs[1] and runs[1] + period - now or 0 }
end
-- As in a local window, a large limit joins the calls of each fiftieth of the period.
local step, last = limit > 50 and period / 50 or 1, #runs - 1
if last > 0 and math.floor(runs[last] / step) >= math.floor(now / step) then
  runs[last], runs[last + 1] = math.max(runs[last], now), runs[last + 1] + count
else
  runs[last + 2], runs[last + 3] = now, count
end
save(runs, period)
return { 1, left - count, 0 }
