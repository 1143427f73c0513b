# frozen_string_literal: true

# One thread sleeps, one waits for a lock, and two take turns at the interpreter's.
LOCK = Mutex.new

def napping = sleep(60)

def locked_out = LOCK.lock

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

def competing(finish)
  100.times.sum while now < finish
end

LOCK.lock
Thread.new { napping }
Thread.new { locked_out }
sleep 0.01
finish = now + 0.5
Array.new(2) { Thread.new { competing(finish) } }.each(&:join)
