-- For redis_exporter's -script option: each field of INFO expset becomes
-- redis_script_values{key="<field>"}. It only reads, so it runs on replicas and at maxmemory.

local metrics = {}
-- The values stay text: Lua would print the rules' digest with too few digits.
for field, value in redis.call("INFO", "expset"):gmatch("(expset_[%w_]+):(%-?%d+)") do
  table.insert(metrics, field)
  table.insert(metrics, value)
end

local is_loaded = #metrics > 0
table.insert(metrics, "expset_loaded")
table.insert(metrics, is_loaded and "1" or "0")
return metrics
