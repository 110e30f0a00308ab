-- Arguments: limit, window in ms. Every call costs 1, so a list of times will do, and is faster
-- and smaller than a sorted set.
local limit, window = ARGV[1] + 0, ARGV[2] + 0
local call, key = redis.call, KEYS[1]
local time = call('TIME')
local now = time[1] * 1000 + time[2] / 1000
local oldest = call('LINDEX', key, '0')
while oldest and oldest + window <= now do
  call('LPOP', key)
  oldest = call('LINDEX', key, '0')
end
local used = call('LLEN', key)
if used >= limit then
  return {0, 0, math.ceil(oldest + window - now)}
end
call('RPUSH', key, string.format('%d', now))
call('PEXPIRE', key, ARGV[2])
return {1, limit - used - 1, 0}
