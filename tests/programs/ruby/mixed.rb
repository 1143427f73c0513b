# frozen_string_literal: true

# Spends its time in Ruby, in built-in methods, in C that calls Ruby, and in the collector.
require "fiddle"
require "zlib"
require_relative "burn"

class Job
  POINTER = Fiddle::TYPE_VOIDP
  SIZE = Fiddle::TYPE_SIZE_T
  TEXT = Random.new(1).bytes(50_000).unpack1("H*")

  def score = spin(0.002)
  def rank = [1, 2, 3].sort_by { score.to_i }
  def pack = Zlib::Deflate.deflate(TEXT)
  def search = TEXT.count("a-c")
  def allocate = Array.new(2000) { Object.new }
  def compare = spin(0.002).to_i

  def call_c
    qsort = Fiddle::Function.new(Fiddle::Handle::DEFAULT["qsort"], [POINTER, SIZE, SIZE, POINTER],
                                 Fiddle::TYPE_VOID)
    callback = Fiddle::Closure::BlockCaller.new(Fiddle::TYPE_INT, [POINTER, POINTER]) { compare }
    qsort.call(+"abcd", 4, 1, callback)
  end

  # Each level goes through C, and so enters the interpreter or compiled code anew.
  def nest(depth) = depth.zero? ? innermost : { key: 1 }.each_key { nest(depth - 1) }
  def innermost = spin(0.0005)

  def run
    for_seconds(0.08) { rank }
    for_seconds(0.08) { pack }
    for_seconds(0.08) { search }
    for_seconds(0.2) { allocate }
    for_seconds(0.08) { call_c }
    for_seconds(0.08) { nest(40) }
  end
end

Job.new.run
