-- wrk's script: gives each request a new id, checks each reply, and prints one line of JSON.
-- Arguments: a file with the request, a file with a pick on each line, the first id, the pause in ms, and then each
-- text that a reply must hold.

local pieces, id, expected = {}, 0, {}
local threads = {}
wrong, sample = 0, ""

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  local head, body = io.open(args[1], "rb"):read("*a"):match("^(.-\r\n)\r\n(.*)$")
  -- Everything but the id is put together here, so that a request costs one concatenation.
  for pick in io.lines(args[2]) do
    local function fill(text)
      return (text:gsub("@PICK@", function() return pick end))
    end
    local own = {}
    for piece in (fill(body) .. "@ID@"):gmatch("(.-)@ID@") do
      table.insert(own, piece)
    end
    own[1] = fill(head) .. "Content-Length: " .. #table.concat(own, args[3]) .. "\r\n\r\n" .. own[1]
    table.insert(pieces, own)
  end
  id, expected = tonumber(args[3]), { unpack(args, 5) }
  local pause = tonumber(args[4])
  if pause > 0 then
    delay = function() return pause end
  end
end

function request()
  id = id + 1
  return table.concat(pieces[id % #pieces + 1], string.format("%d", id))
end

function response(status, _, body)
  local is_right = status == 200
  for _, text in ipairs(expected) do
    is_right = is_right and body:find(text, 1, true)
  end
  if not is_right then
    wrong, sample = wrong + 1, status .. " " .. body:sub(1, 500)
  end
end

function done(summary, latency)
  local errors = summary.errors
  io.stderr:write(threads[1]:get("sample"))
  print(string.format(
    '{"calls": %d, "micros": %d, "p50": %d, "p99": %d, "wrong": %d, "broken": %d, "late": %d}',
    summary.requests, summary.duration, latency:percentile(50), latency:percentile(99),
    threads[1]:get("wrong"), errors.connect + errors.read + errors.write, errors.timeout
  ))
end
