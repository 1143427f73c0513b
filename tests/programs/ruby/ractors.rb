# frozen_string_literal: true

# Works outside the interpreter lock, in new code each time, while another Ractor compacts the heap.
require "zlib"

Warning[:experimental] = false

compactor = Ractor.new do
  60.times do
    Array.new(20_000, &:to_s).select.with_index { |_, i| (i % 7).zero? }.then { GC.compact }
  end
  :done
end

data = Random.bytes(2_000_000)
30.times do
  eval("proc { Zlib.deflate(data) }.call", binding, __FILE__, __LINE__)
end
puts compactor.respond_to?(:value) ? compactor.value : compactor.take
