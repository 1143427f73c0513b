# frozen_string_literal: true

# Turns text into HTML with RDoc, and prints the time that each batch took.
# usage: markup.rb [stackprof] BATCHES
# Each batch waits for a line of input, or its end.
require "rdoc"

SECTION = <<~TEXT
  = A heading

  Some *bold* and _emphatic_ words, with +code+ and a link[https://example.com].

  * an item
    1. a nested item
  * another item

      some(:verbatim).code { |block| block + 1 }

TEXT

def convert
  5.times { RDoc::Markup::ToHtml.new(RDoc::Options.new).convert(SECTION * 10) }
end

def now
  [Process::CLOCK_PROCESS_CPUTIME_ID, Process::CLOCK_MONOTONIC].map { Process.clock_gettime(_1) }
end

# stackprof's CPU mode samples only at the scheduler's tick, whatever the interval. Its wall mode
# must not go on between batches, where it would slow the program's twin.
def batch
  return convert unless defined?(StackProf)

  StackProf.start(mode: :wall, interval: 1000, raw: true)
  convert
  StackProf.stop
end

require "stackprof" if ARGV.include?("stackprof")
$stdout.sync = true
puts "pid #{Process.pid}"
Integer(ARGV.last).times do
  $stdin.gets
  start = now
  batch
  cpu_s, wall_s = now.zip(start).map { |after, before| after - before }
  puts "cpu_s #{cpu_s} wall_s #{wall_s}"
end
