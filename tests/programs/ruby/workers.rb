# frozen_string_literal: true

# Works in a thread, a fiber, a forked child and a deep recursion.
require_relative "burn"

def in_thread = spin(0.16)
def in_fiber = 16.times { Fiber.yield(spin(0.01)) }
def in_child = spin(0.08)
def at_bottom = spin(0.08)
def descend(depth) = depth.zero? ? at_bottom : descend(depth - 1)

thread = Thread.new { in_thread }
fiber = Fiber.new { in_fiber }
fiber.resume while fiber.alive?
thread.join
descend(800)
Process.wait(fork { in_child })
