# frozen_string_literal: true

# Works outside the interpreter lock, in new code each time, while another Ractor compacts the heap.
# Zlib would not do: it touches objects outside the lock, and so can crash by itself.
require "fiddle"

Warning[:experimental] = false

compactor = Ractor.new do
  60.times do
    Array.new(20_000, &:to_s).select.with_index { |_, i| (i % 7).zero? }.then { GC.compact }
  end
  :done
end

SIZE = 20_000_000
BUFFER = Fiddle::Pointer.malloc(SIZE, Fiddle::RUBY_FREE)
SCRAMBLE = Fiddle::Function.new(Fiddle::Handle::DEFAULT["memfrob"],
                                [Fiddle::TYPE_VOIDP, Fiddle::TYPE_SIZE_T], Fiddle::TYPE_VOID)
400.times do
  eval("proc { SCRAMBLE.call(BUFFER, SIZE) }.call", binding, __FILE__, __LINE__)
end
puts compactor.respond_to?(:value) ? compactor.value : compactor.take
