# frozen_string_literal: true

# Stops at checkpoints in many kinds of frame, and prints what Ruby says of the stack at each.
require "json"
require_relative "burn"

STACKS = [] # rubocop:disable Style/MutableConstant

def checkpoint
  STACKS << caller_locations(1).map { |place| [place.label, place.path, place.lineno] }
  spin(0.02)
end

module Mixin
  def included_method = checkpoint
  def self.of_module = checkpoint

  def both = checkpoint
  module_function :both
  public :both
end

module Wrapper
  def wrapped
    super
    checkpoint
  end
end

module Outer
  class Base
    @variables = @come = @first = 1
    include Mixin
    prepend Wrapper
    checkpoint

    def self.build = new
    def initialize = checkpoint
    def wrapped = checkpoint
    def +(_other) = checkpoint
    def original = checkpoint
    alias renamed original
    define_method(:from_block) { checkpoint }

    def blocks
      [1].each do
        { key: 1 }.each_pair { checkpoint }
      end
    end

    def after_match(text)
      checkpoint if text =~ /x/
      text.gsub(/x/) { checkpoint }
    end

    def failing
      raise "on purpose"
    rescue RuntimeError
      checkpoint
    end

    def evaluating = eval("\ncheckpoint; [1].each { checkpoint }", binding, "template", 40) # rubocop:disable all
    def closure = -> { checkpoint }
    def respond_to_missing?(*) = true
    def method_missing(*) = checkpoint
  end
end

# Its lines are spread over several blocks of Ruby's index.
statements = (1..400).map { |n| n % 97 == 3 ? "checkpoint" : "total += #{n}" }
eval("def long(total)\n#{statements.join("\n")}\nend", binding, "long") # rubocop:disable all

base = Outer::Base.build
base.included_method
Mixin.of_module
Mixin.both
base.both
base.wrapped
base.send(:+, 1)
base.renamed
base.from_block
base.blocks
base.after_match("x")
base.failing
base.evaluating
base.closure.call
base.unheard_of
long(0)
Class.new { def anonymous = checkpoint }.new.anonymous
def base.only_mine = checkpoint
base.only_mine
Thread.new { checkpoint }.join
Fiber.new { checkpoint }.resume
puts JSON.generate(STACKS)
