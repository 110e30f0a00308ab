local key, now = KEYS[1], tonumber(ARGV[1])
local interval, burst = 800, 10
local arrival = math.max(tonumber(redis.call("GET", key) or 0), now) + interval
if arrival - burst * interval > now then return 0 end
redis.call("SET", key, arrival)
return 1
