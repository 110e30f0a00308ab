-- Arguments: limit, window in ms, cost.
local limit, window, cost = ARGV[1] + 0, ARGV[2] + 0, ARGV[3] + 0
local call, key = redis.call, KEYS[1]
local time = call('TIME')
local now = time[1] * 1000 + time[2] / 1000
local elapsed = now % window
local start, previous, current = now - elapsed, 0, 0
local state = call('GET', key)
if state then
  local was, before, count = struct.unpack('ddd', state)
  if was == start then
    previous, current = before, count
  elseif was == start - window then
    previous = count
  end
end
local left = limit - previous * (1 - elapsed / window) - current
if cost > left then
  local wait = current + cost <= limit and (cost - left) * window / previous
    or 2 * window - elapsed - (limit - cost) * window / current
  return {0, left, math.ceil(wait)}
end
state = struct.pack('ddd', start, previous, current + cost)
if current > 0 then
  call('SET', key, state, 'KEEPTTL')
else
  call('SET', key, state, 'PXAT', string.format('%d', start + 2 * window))
end
return {1, left - cost, 0}
