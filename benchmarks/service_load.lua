-- Asks for each customer in turn. The requests are built beforehand so that wrk takes little CPU.
-- Arguments: the envelope, the number of customers, and 12 Base64 characters that no other run has.
local NONCE = "NONCE-OF-THIS-REQUEST---"
local heads, tails, sent, run = {}, {}, 0, ""

function init(args)
  local headers = { ["Content-Type"] = "text/xml; charset=utf-8", ["SOAPAction"] = '""' }
  run = args[3]
  for id = 1, tonumber(args[2]) do
    local whole = wrk.format("POST", nil, headers, args[1]:format(id))
    local first, last = whole:find(NONCE, 1, true)
    heads[id], tails[id] = whole:sub(1, (first or 0) - 1), last and whole:sub(last + 1)
  end
end

function request()
  local id = sent % #heads + 1
  sent = sent + 1
  return tails[id] and ("%s%s%012d%s"):format(heads[id], run, sent, tails[id]) or heads[id]
end

function done(summary)
  local e = summary.errors
  print(('{"requests": %d, "seconds": %f, "errors": %d}'):format(
    summary.requests, summary.duration / 1e6, e.connect + e.read + e.write + e.status + e.timeout))
end
