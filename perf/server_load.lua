-- For wrk, with one connection a thread. Each thread stops after an answer, so that no request is left
-- in flight and uncounted. Arguments: the model, and the seconds to go on for.
local ffi = require("ffi")
ffi.cdef("int clock_gettime(int clock, long* time);")

local function now()
  local time = ffi.new("long[2]")
  ffi.C.clock_gettime(1, time)
  return tonumber(time[0]) + tonumber(time[1]) / 1e9
end

local threads = {}

function setup(thread) table.insert(threads, thread) end

function init(arguments)
  wrk.method = "POST"
  wrk.headers["Content-Type"] = "application/json"
  wrk.body = '{"model": "' .. arguments[1] .. '", "inputs": [[101, 1996, 4937, 7719, 2006, 1996, 13523, 102]]}'
  seconds, start, answers, rate = tonumber(arguments[2]), now(), 0, 0
  text = wrk.format()
end

function request() return text end

function response(status)
  answers = answers + (status == 200 and 1 or 0)
  rate = answers / (now() - start)
  if now() - start >= seconds then wrk.thread:stop() end
end

function done()
  local answers, rate = 0, 0
  for _, thread in ipairs(threads) do
    answers, rate = answers + thread:get("answers"), rate + thread:get("rate")
  end
  print(string.format('{"answers": %d, "rate": %f}', answers, rate))
end
