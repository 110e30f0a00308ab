local key, now = KEYS[1], tonumber(ARGV[1])
local state = redis.call("HMGET", key, "tokens", "time")
local tokens = math.min(10, (state[1] or 10) + (now - (state[2] or now)) * 1.25 / 1000)
local allowed = tokens >= 1
redis.call("HSET", key, "tokens", allowed and tokens - 1 or tokens, "time", now)
return allowed and 1 or 0
