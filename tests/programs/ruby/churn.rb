# frozen_string_literal: true

# Code that differs only in its names is made, run, freed and moved, so that addresses are reused.
# Meanwhile another thread works outside the lock.
require "zlib"
require_relative "burn"

def lasting0 = spin(0.002)
def lasting1 = spin(0.002)
def lasting2 = spin(0.002)

def run_once(number)
  source = "class Brief#{number}; lasting#{number}; def work = lasting#{number}; new.work; end"
  eval(source, TOPLEVEL_BINDING, "file#{number}") # rubocop:disable Security/Eval
  Object.send(:remove_const, :"Brief#{number}")
end

text = Random.new(1).bytes(2_000_000)
Thread.new { 4.times { Zlib::Deflate.deflate(text) } }
45.times do |round|
  run_once(round % 3)
  round % 5 == 4 ? GC.compact : GC.start(full_mark: round.even?)
end
