# frozen_string_literal: true

# Classes that borrow one method are made and freed, so that their addresses are reused.
require_relative "burn"

7.times { |number| Object.class_eval("def lasting#{number} = spin(0.003)", __FILE__, __LINE__) }

# Has the method.
module Lender
  def work(name) = __send__(name)
end

def run_once(number)
  brief = Object.const_set(:"Brief#{number}", Class.new)
  brief.define_method(:work, Lender.instance_method(:work))
  brief.new.work(:"lasting#{number}")
  Object.send(:remove_const, :"Brief#{number}")
end

70.times do |round|
  run_once(round % 7)
  GC.start
end
