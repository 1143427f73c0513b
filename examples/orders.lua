-- For lua_host: spends its time in a function of its own, and in a binding.
local receipt = string.rep("one coffee, two teas; ", 8000)

local function price(order)
    local total = 0
    for item = 1, 4000 do
        total = total + item % order
    end
    return total
end

local function sign()
    local signature = host.checksum(receipt)
    return signature
end

local function reject(order)
    error("order " .. order .. " is refused")
end

local function process(order)
    pcall(reject, order)
    return price(order) + sign()
end

local order = 0
while os.clock() < 0.5 do
    order = order + 1
    process(order)
end
print(order .. " orders")
