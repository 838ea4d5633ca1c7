-- What the other files share. They are joined into one script, and each call does one operation.
--
-- Redis undoes nothing when a script fails, so an operation makes every check before its first
-- write. A server that is full or read-only refuses that first write, and none after it.

local FORMAT = '2'
-- The most tasks or runs that one call works through, so that other clients are not kept waiting.
-- wire.py has the same number.
local PAGE = 500

-- A quote inside a JSON string is escaped, so these match a run's own fields and nothing else.
local OUTPUT_SIZE = ',"output_size":(%d+)'
local STATE = ',"state":"([%l_]+)"'
-- Without its Z, so that a whole second sorts before its fractions.
local ENDED = ',"started":"[^"]+","ended":"([^"]+)Z"'

local call = redis.call
local meta = KEYS[1]
local prefix = meta:sub(1, -#'meta' - 1)
local operations = {}

local function key(kind, id)
  return id and prefix .. kind .. ':' .. id or prefix .. kind
end

-- Lua and cjson write only 14 digits of a number, and a time in microseconds has 16.
local function digits(number)
  return string.format('%.0f', number)
end

local function now()
  local time = call('TIME')
  return time[1] * 1000000 + time[2]
end

local function refuse(code, detail)
  error({refusal = 'RUNBELL ' .. code .. ' ' .. (detail or '')})
end

local function begin_writing()
  call('HSET', meta, 'format', FORMAT)
end

local function append(list, item)
  list[#list + 1] = item
end

local function run_id(task_id, number)
  return task_id .. '-' .. number
end

local function run_key(id)
  return id:match('(%d+)-(%d+)')
end

local function is_kept(task_id)
  return call('ZSCORE', key('tasks'), task_id) ~= false
end

local function is_removed(task_id)
  return call('ZSCORE', key('removed'), task_id) ~= false
end

-- The name of a task that has not been removed.
local function name_of(task_id)
  return is_kept(task_id) and call('HGET', key('task', task_id), 'name')
end
