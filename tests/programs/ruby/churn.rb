# frozen_string_literal: true

# Code that differs only in its names is made, run, freed and moved, so that addresses are reused.
# Meanwhile another thread works outside the lock.
require_relative "burn"

def lasting0 = spin(0.002)
def lasting1 = spin(0.002)
def lasting2 = spin(0.002)

def run_once(number)
  source = "class Brief#{number}; lasting#{number}; def work = lasting#{number}; new.work; end"
  eval(source, TOPLEVEL_BINDING, "file#{number}") # rubocop:disable Security/Eval
  Object.send(:remove_const, :"Brief#{number}")
end

# Not with zlib: outside the lock it reads objects that compaction protects, and crashes Ruby 3.1.
Thread.new { 12.times { File.binread("/dev/urandom", 8_000_000) } }
45.times do |round|
  run_once(round % 3)
  round % 5 == 4 ? GC.compact : GC.start(full_mark: round.even?)
end
