return redis.call(ARGV[1], KEYS[1], ARGV[2], ARGV[3])
