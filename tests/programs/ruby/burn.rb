# frozen_string_literal: true

def cpu_seconds = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

# Calls the block until this thread has used that much CPU time.
def for_seconds(seconds)
  deadline = cpu_seconds + seconds
  yield while cpu_seconds < deadline
end

# Uses CPU time in frames of its own, without a block.
def spin(seconds)
  deadline = cpu_seconds + seconds
  while cpu_seconds < deadline
    count = 0
    count += 1 while count < 5000
  end
end
