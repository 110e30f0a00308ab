-- Token buckets, all or none. Arguments, for each key: capacity, rate per second, cost.
local call, ceil, count = redis.call, math.ceil, #KEYS
local time = call('TIME')
local now = time[1] * 1000 + time[2] / 1000
local rows, wait = call('MGET', unpack(KEYS)), 0
for i = 1, count do
  local capacity, rate, used = ARGV[3 * i - 2] + 0, ARGV[3 * i - 1] / 1000, 0
  if rows[i] then
    local was, at = struct.unpack('dd', rows[i])
    used = was - (now - at) * rate
    if used < 0 then used = 0 end
  end
  local excess = used + ARGV[3 * i] - capacity
  local retry = excess > 0 and ceil(excess / rate) or 0
  if retry > wait then wait = retry end
  rows[i] = {excess > 0 and 0 or 1, capacity, used, retry, rate}
end
local least = math.huge
for i = 1, count do
  local row = rows[i]
  local used = wait > 0 and row[3] or row[3] + ARGV[3 * i]
  row[3], row[5] = row[2] - used, ceil(used / row[5])
  if row[3] < least then least = row[3] end
  if wait == 0 then
    call('SET', KEYS[i], struct.pack('dd', used, now), 'PX', string.format('%d', row[5]))
  end
end
return {wait > 0 and 0 or 1, least, wait, wait > 0 and 0 or now, rows}
