# frozen_string_literal: true

# Prints the CPU time of two threads: one that makes garbage, and one in zlib outside the lock.
require "zlib"
require_relative "burn"

TEXT = Random.new(1).bytes(500_000).unpack1("H*")

def interpret = for_seconds(0.6) { Array.new(1000) { Object.new } }
def compress = for_seconds(0.3) { Zlib::Deflate.deflate(TEXT) }

threads = %i[interpret compress].map do |work|
  Thread.new do
    start = cpu_seconds
    send(work)
    cpu_seconds - start
  end
end
puts threads.map(&:value)
