-- Arguments: limit, window in ms, cost. Only the first call in a window reads the clock.
local limit, key = ARGV[1] + 0, KEYS[1]
local used = redis.call('INCRBY', key, ARGV[3])
if used == ARGV[3] + 0 then
  local time = redis.call('TIME')
  local now = time[1] * 1000 + time[2] / 1000
  redis.call('PEXPIREAT', key, string.format('%d', now - now % ARGV[2] + ARGV[2] - 1))
end
if used > limit then
  return {0, limit - redis.call('DECRBY', key, ARGV[3]), redis.call('PTTL', key) + 1}
end
return {1, limit - used, 0}
