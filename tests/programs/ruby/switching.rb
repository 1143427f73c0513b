# frozen_string_literal: true

# Does little else than switch between two fibers.
require_relative "burn"

def inside = loop { Fiber.yield }
def outside(fiber) = for_seconds(0.5) { 100.times { fiber.resume } }

outside(Fiber.new { inside })
