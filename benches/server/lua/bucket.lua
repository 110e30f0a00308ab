-- Arguments: capacity, rate per second, cost, and any fourth for a leaky bucket.
local capacity, rate, cost = ARGV[1] + 0, ARGV[2] / 1000, ARGV[3] + 0
local call, key = redis.call, KEYS[1]
local time = call('TIME')
local now = time[1] * 1000 + time[2] / 1000
local used, state = 0, call('GET', key)
if state then
  local was, at = struct.unpack('dd', state)
  used = was - (now - at) * rate
  if used < 0 then used = 0 end
end
if used + cost > capacity then
  return {0, capacity - used, math.ceil((used + cost - capacity) / rate)}
end
used = used + cost
call('SET', key, struct.pack('dd', used, now), 'PX', string.format('%d', used / rate + 1))
return {1, capacity - used, ARGV[4] and math.ceil((used - cost) / rate) or 0}
