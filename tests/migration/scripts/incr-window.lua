local window = math.floor(ARGV[1] / 8000)
return redis.call("INCR", KEYS[1] .. ":" .. window) <= 10 and 1 or 0
