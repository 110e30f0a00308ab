-- A second key stands in for EXPIRE, which would not follow the test's clock.
local key, expiry, now = KEYS[1], KEYS[1] .. ":expiry", tonumber(ARGV[1])
if now >= tonumber(redis.call("GET", expiry) or 0) then redis.call("DEL", key) end
local count = redis.call("INCR", key)
if count == 1 then redis.call("SET", expiry, now + 8000) end
return count <= 10 and 1 or 0
