local key, now = KEYS[1], tonumber(ARGV[1])
redis.call("ZREMRANGEBYSCORE", key, 0, now - 8000)
local count = redis.call("ZCARD", key)
if count >= 10 then return 0 end
redis.call("ZADD", key, now, now .. ":" .. count)
return 1
