-- A mix of tasks whose sizes depend on the seed.
local seed, scale = ...
math.randomseed(seed)
local tasks = {}

function tasks.sort(n)
  local list = {}
  for i = 1, n do list[i] = math.random(1, 1 << 20) end
  table.sort(list, function(a, b) return a % 1000 < b % 1000 end)
  return #list
end

function tasks.strings(n)
  local words = {}
  for i = 1, n do words[i] = string.format("%s%d", string.rep("ab", i % 7 + 1), i * seed) end
  local text, count = table.concat(words, " "):gsub("%d+", string.reverse), 0
  for word in text:gmatch("%a+") do count = count + #word:upper() end
  return count
end

function tasks.recursion(n)
  local function fib(k) return k < 2 and k or fib(k - 1) + fib(k - 2) end
  return fib(14 + n % 6)
end

function tasks.objects(n)
  local Point = {}
  Point.__index = Point
  Point.__add = function(a, b) return setmetatable({ x = a.x + b.x, y = a.y + b.y }, Point) end
  function Point:length() return math.sqrt(self.x ^ 2 + self.y ^ 2) end
  local sum = setmetatable({ x = 0, y = 0 }, Point)
  for i = 1, n do sum = sum + { x = i // (seed + 1), y = i / 3 } end
  return sum:length()
end

function tasks.control(n)
  local next_value, caught = coroutine.wrap(function() for i = 1, n do coroutine.yield(i) end end), 0
  for _ = 1, n do
    local value = next_value()
    if value % 50 == 0 and not pcall(error, "expected") then caught = caught + 1 end
  end
  return caught + load("return " .. n .. " * 2")()
end

for _ = 1, scale do
  for _, name in ipairs { "sort", "strings", "recursion", "objects", "control" } do
    if math.random(5) > 1 then tasks[name](math.random(500, 4000)) end
  end
end
