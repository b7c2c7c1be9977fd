-- Work that workload.lua never asks for: other library functions, and 64-bit integer tricks.
local seed, scale = ...
local total = 0
for round = 1, 400 * scale do
  local codes = {}
  for i = 1, 24 do codes[i] = 0x3b1 + (i * round + seed) % 2000 end
  local text = utf8.char(table.unpack(codes))
  for _, code in utf8.codes(text) do total = total + code end
  total = total + utf8.len(text) + utf8.offset(text, 12)
  local packed = string.pack("<i4i8ds2z", round, total, round / 3, text, "end")
  total = total + select(2, string.unpack("<i4i8ds2z", packed)) % 7 + packed:byte(1, 20)
  for i = 1, 8 do table.insert(codes, i, table.remove(codes)) end
  table.move(codes, 1, 12, 7)
  for key, value in pairs(codes) do total = total + key ~ value end
  total = total + #text:lower():sub(2, -2) + (text:find("%b()") or 0) + tonumber("1f", 16)
end
