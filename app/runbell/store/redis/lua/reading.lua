-- Read tasks and runs.

-- One string is far quicker for the client to take in than a list. Sound JSON has no NUL.
local function joined(fields)
  for place, field in ipairs(fields) do
    if not field or field:find('\0', 1, true) then
      fields[place] = (field or ''):gsub('%z', '\1')
    end
  end
  return table.concat(fields, '\0')
end

local function read_records(ids, is_wanted)
  local records = {}
  for _, id in ipairs(ids) do
    local name, revision, definition, progress, run_count, last = unpack(call(
      'HMGET', key('task', id), 'name', 'revision', 'definition', 'progress', 'run_count', 'last'
    ))
    if name and is_wanted(id) then
      last = last and last ~= '' and call('HGET', key('runs', id), last)
      local record = {tostring(id), name, revision, definition, progress, run_count, last}
      for _, number in ipairs(call('SMEMBERS', key('open', id))) do
        append(record, call('HGET', key('runs', id), number))
      end
      append(records, joined(record))
    end
  end
  return records
end

local function read_runs(ids)
  local runs = {}
  for _, id in ipairs(ids) do
    local task_id, number = run_key(id)
    local name = name_of(task_id)
    local run = name and call('HGET', key('runs', task_id), number)
    if run then
      append(runs, joined({name, run}))
    end
  end
  return runs
end

function operations.records(request)
  return read_records(request.ids, request.removed and is_removed or is_kept)
end

function operations.definitions(request)
  local definitions = {}
  for _, id in ipairs(request.ids) do
    append(definitions, call('HGET', key('task', id), 'definition') or '')
  end
  return definitions
end

function operations.versions(request)
  return call('HGETALL', key('versions', request.task))
end

function operations.runs(request)
  return read_runs(request.ids)
end

function operations.last_results(request)
  local ids = {}
  for _, id in ipairs(request.ids) do
    local success = tonumber(call('HGET', key('task', id), 'succeeded')) or 0
    local failure = tonumber(call('ZRANGE', key('failed', id), -1, -1)[1]) or 0
    append(ids, run_id(id, success))
    if failure > success then
      append(ids, run_id(id, failure))
    end
  end
  return read_runs(ids)
end

function operations.ids(request)
  local ids = call('ZRANGEBYSCORE', key('tasks'), '(' .. request.after, '+inf', 'LIMIT', 0, PAGE)
  return table.concat(ids, ' ')
end

-- Without the pages of an unfinished import, which lie before all times.
function operations.removed_ids()
  return table.concat(call('ZRANGEBYSCORE', key('removed'), '(-inf', '+inf'), ' ')
end

-- How many of these tasks are not where their names lead.
function operations.misfiled(request)
  local count = 0
  for _, id in ipairs(request.ids) do
    if is_kept(id) and tonumber(call('HGET', key('names'), name_of(id) or '')) ~= id then
      count = count + 1
    end
  end
  return count
end

function operations.named(request)
  return call('HMGET', key('names'), unpack(request.names))
end

function operations.names(request)
  return call('HSCAN', key('names'), request.cursor, 'COUNT', PAGE)
end

function operations.followers(request)
  local ids = {}
  for _, name in ipairs(request.names) do
    for _, id in ipairs(call('SMEMBERS', key('followers', name))) do
      append(ids, id)
    end
  end
  return ids
end

-- A page of runs, newest first, and where the next begins if there may be one.
function operations.history(request)
  local index, most = key('history', request.task), math.min(request.most or PAGE, PAGE)
  local page = call(
    'ZREVRANGEBYSCORE', index, '(' .. request.before, '-inf', 'WITHSCORES', 'LIMIT', 0, most
  )
  local ids = {}
  for i = 1, #page, 2 do
    append(ids, request.task and run_id(request.task, page[i]) or page[i])
  end
  return {read_runs(ids), #ids == most and page[#page]}
end

-- The same for one task, but its successes are counted if they ended `since`, and not given.
-- Before the others comes the oldest of the page, and after them the last success to end.
function operations.brief_history(request)
  local task = request.task
  local page = call(
    'ZREVRANGEBYSCORE', key('history', task), '(' .. request.before, '-inf', 'LIMIT', 0, PAGE
  )
  if #page == 0 then
    return {0, {}, {}, {}, false}
  end
  local count, others, last, last_end = 0, {}, nil, ''
  for place, run in ipairs(call('HMGET', key('runs', task), unpack(page))) do
    if run and run:match(STATE) == 'succeeded' then
      local ended = run:match(ENDED) or ''
      if ended >= request.since then
        count = count + 1
        if ended > last_end then
          last, last_end = page[place], ended
        end
      end
    else
      append(others, run_id(task, page[place]))
    end
  end
  local oldest, latest = {run_id(task, page[#page])}, {last and run_id(task, last)}
  local next_page = #page == PAGE and page[#page]
  return {count, read_runs(oldest), read_runs(others), read_runs(latest), next_page}
end

function operations.owners()
  local running, owned = call('HGETALL', key('running')), {}
  for i = 1, #running, 2 do
    local task_id = run_key(running[i])
    if is_kept(task_id) then
      append(owned, {running[i + 1], task_id})
    end
  end
  return owned
end

function operations.presence()
  return call('HGET', meta, 'presence')
end

function operations.gaps(request)
  return call('ZREVRANGEBYSCORE', key('gaps'), '+inf', '-inf', 'LIMIT', 0, request.most or -1)
end

-- The server's time, how many tasks were due long enough before it, and when the first was.
function operations.overdue(request)
  local time = now()
  local first = call('ZRANGE', key('due'), 0, 0, 'WITHSCORES')
  return {time, call('ZCOUNT', key('due'), '-inf', digits(time - request.by)), tonumber(first[2])}
end
