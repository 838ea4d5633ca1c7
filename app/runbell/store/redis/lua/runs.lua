-- Write and drop one run, with all that indexes it.

local function output_size(json)
  return tonumber(json and json:match(OUTPUT_SIZE)) or 0
end

local function resize_output(id, old, new)
  if old == new then
    return
  end
  call('HINCRBY', meta, 'output_size', digits(new - old))
  if new == 0 then
    call('ZREM', key('with-output'), id)
  else
    call('ZADD', key('with-output'), call('ZSCORE', key('history'), id) or 0, id)
  end
end

local function put_run(task_id, run)
  local id, number = run_id(task_id, run.number), run.number
  local old = call('HGET', key('runs', task_id), number)
  call('HSET', key('runs', task_id), number, run.json)
  if old then
    call('HDEL', key('running'), id)
    call('HDEL', key('holding'), id)
    call('ZREM', key('failed', task_id), number)
    call('ZREMRANGEBYSCORE', key('started', task_id), number, number)
  else
    call('ZADD', key('history'), call('HINCRBY', meta, 'runs', 1), id)
    call('ZADD', key('history', task_id), number, number)
  end
  call(run.is_open and 'SADD' or 'SREM', key('open', task_id), number)
  if run.holds then
    call('HSET', key('holding'), id, cjson.encode(run.holds))
  end
  if run.started_as then
    call('ZADD', key('started', task_id), number, run.started_as)
  end
  if run.owner then
    call('HSET', key('running'), id, run.owner)
  elseif run.failed then
    call('ZADD', key('failed', task_id), number, number)
  elseif run.succeeded then
    local latest = tonumber(call('HGET', key('task', task_id), 'succeeded')) or 0
    call('HSET', key('task', task_id), 'succeeded', math.max(latest, number))
  end
  resize_output(id, output_size(old), output_size(run.json))
end

-- Return it as it was.
local function drop_run(task_id, number)
  local id, json = run_id(task_id, number), call('HGET', key('runs', task_id), number)
  call('HDEL', key('runs', task_id), number)
  call('HDEL', key('running'), id)
  call('HDEL', key('holding'), id)
  call('ZREM', key('history'), id)
  call('ZREM', key('history', task_id), number)
  call('ZREM', key('failed', task_id), number)
  call('ZREMRANGEBYSCORE', key('started', task_id), number, number)
  resize_output(id, output_size(json), 0)
  return json or ''
end
