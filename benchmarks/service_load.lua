-- Asks for each customer in turn. The requests are built beforehand so that wrk takes little CPU.
-- Arguments: the envelope, the number of customers, 12 Base64 characters that no other run has,
-- and what follows the nonce in a digest.
local ffi = require("ffi")
ffi.cdef([[
  void *SHA1(const char *, size_t, char *);
  int EVP_EncodeBlock(char *, const char *, int);
  int EVP_DecodeBlock(char *, const char *, int);
]]) -- from the OpenSSL that wrk is linked with

local NONCE, DIGEST = "NONCE-OF-THIS-REQUEST---", "DIGEST-OF-THIS-REQUEST------"
local raw, text = ffi.new("char[32]"), ffi.new("char[32]")
local requests, sent, run, secret, nonce_at, digest_at = {}, 0, nil, nil, {}, {}

function init(args)
  local headers = { ["Content-Type"] = "text/xml; charset=utf-8", ["SOAPAction"] = '""' }
  headers["Authorization"] = wrk.headers["Authorization"]
  run, secret = args[3], args[4]
  for id = 1, tonumber(args[2]) do
    requests[id] = wrk.format("POST", nil, headers, args[1]:format(id))
    nonce_at[id], digest_at[id] = requests[id]:find(NONCE, 1, true), requests[id]:find(DIGEST, 1, true)
  end
end

local function digest(nonce)
  local input = ffi.string(raw, ffi.C.EVP_DecodeBlock(raw, nonce, #nonce)) .. secret
  ffi.C.SHA1(input, #input, raw)
  return ffi.string(text, ffi.C.EVP_EncodeBlock(text, raw, 20))
end

local function overwritten(whole, at, part)
  return whole:sub(1, at - 1) .. part .. whole:sub(at + #part)
end

function request()
  local id = sent % #requests + 1
  sent = sent + 1
  if not nonce_at[id] then
    return requests[id]
  end
  local nonce = ("%s%012d"):format(run, sent)
  local whole = overwritten(requests[id], nonce_at[id], nonce)
  return digest_at[id] and overwritten(whole, digest_at[id], digest(nonce)) or whole
end

function done(summary)
  local e = summary.errors
  print(('{"requests": %d, "seconds": %f, "errors": %d}'):format(
    summary.requests, summary.duration / 1e6, e.connect + e.read + e.write + e.status + e.timeout))
end
