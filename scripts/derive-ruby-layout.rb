#!/usr/bin/env ruby
# frozen_string_literal: true

# Prints the row of src/runtime/ruby/layout.c for the Ruby that runs it.
# usage: RUBY scripts/derive-ruby-layout.rb [--encodings]
#
# Ruby installs no header with its internal structures. So this makes objects whose contents it
# knows, and looks for those contents in its own memory.

require "fiddle"

# Reads this process's memory.
module Memory
  WORD = 8
  TYPED_DATA = 32 # RTypedData.data

  module_function

  def address(object) = Fiddle.dlwrap(object)
  def word(addr) = Fiddle::Pointer.new(addr)[0, WORD].unpack1("Q")
  def int(addr) = Fiddle::Pointer.new(addr)[0, 4].unpack1("l")
  def flags(object) = word(address(object))

  def readable?(addr)
    File.foreach("/proc/self/maps").any? do |line|
      range, permissions = line.split
      start, stop = range.split("-").map(&:hex)
      permissions.start_with?("r") && addr.between?(start, stop - WORD)
    end
  end

  # The first offset from `base` for whose word the block is true.
  def search(what, base, size)
    (0...size).step(WORD).find { |offset| yield word(base + offset) } or
      abort "cannot find #{what}"
  end

  def offset_of(what, base, size, value) = search(what, base, size) { |found| found == value }

  # What a wrapper holds, through a pointer or in itself.
  def wrapped(object) = word(address(object) + TYPED_DATA)

  def call(name, *arguments)
    types = [Fiddle::TYPE_LONG] * arguments.size
    Fiddle::Function.new(Fiddle::Handle::DEFAULT[name], types, Fiddle::TYPE_LONG, need_gvl: true)
                    .call(*arguments)
  end
end

# Derives each field of struct ruby_layout.
class Layout
  include Memory

  VERSION = RUBY_VERSION.split(".").take(2).map(&:to_i)
  FIRST_LINE = 12_345
  SINGLETON_FLAGS = 0x3000 # FL_USER0 and FL_USER1
  TYPE_MASK = 0x1f
  T_IMEMO = 0x1a
  ISEQ_BODY = 16
  BODY_FIRST_LINE = 88
  EC_CFP = 16
  EC_THREAD = 48

  def fields
    { major: VERSION[0], minor: VERSION[1], frame_size:, **body_fields, **class_fields,
      string_length_in_flags:, merges_rescue_frames: }
  end

  private

  def execution_context
    thread = wrapped(Thread.current)
    offset = search("rb_thread_t.ec", thread, 64) do |ec|
      readable?(ec + EC_THREAD) && word(ec + EC_THREAD) == thread
    end
    word(thread + offset)
  end

  def frame_at(depth, context) = depth.zero? ? word(context + EC_CFP) : frame_at(depth - 1, context)

  def frame_size
    context = execution_context
    frame_at(0, context) - frame_at(1, context)
  end

  def iseq_in(wrapper)
    iseq = wrapped(wrapper)
    word(iseq) & TYPE_MASK == T_IMEMO ? iseq : word(iseq)
  end

  def body_fields
    outer = RubyVM::InstructionSequence.compile("proc { :a }", "-", "-", FIRST_LINE)
    body = word(iseq_in(outer.to_enum(:each_child).first) + ISEQ_BODY)
    shift = [FIRST_LINE, address(FIRST_LINE)].index(int(body + BODY_FIRST_LINE))
    { first_line_shift: shift || abort("cannot find first_lineno"),
      body_lines: search("insns_info", body, 160) { readable?(_1) && int(_1) == FIRST_LINE },
      body_parent: offset_of("parent_iseq", body, 256, iseq_in(outer)) }
  end

  def class_fields
    singleton = Layout.singleton_class
    fields = { singleton_flag: format("0x%x", flags(singleton) & ~flags(Layout) & SINGLETON_FLAGS) }
    case VERSION
    in [3, 1] then { **fields, class_storage: "RUBY_CLASS_TABLE" }
    in [3, 2] then { **fields, class_storage: "RUBY_CLASS_SHAPE", vm_shapes: }
    else
      { **fields, class_storage: "RUBY_CLASS_FIELDS",
                  class_path: offset_of("classpath", address(Layout), 160, address(Layout.name)),
                  class_attached: offset_of("attached", address(singleton), 160, address(Layout)) }
    end
  end

  def vm_shapes
    vm = word(Fiddle::Handle::DEFAULT["ruby_current_vm_ptr"])
    offset_of("rb_vm_t.shape_list", vm, 1024, call("rb_shape_get_shape_by_id", 0))
  end

  def string_length_in_flags
    @text = +"abc"
    word(address(@text) + 16) != @text.size
  end

  def merges_rescue_frames
    raise "to get a rescue frame"
  rescue RuntimeError
    !caller_locations(0).first.label.start_with?("rescue in")
  end
end

GC.disable
if ARGV == ["--encodings"]
  puts(Encoding.list.map { |encoding| "\"#{encoding.name}\"," })
else
  puts "{ #{Layout.new.fields.map { |name, value| ".#{name} = #{value}" }.join(', ')} },"
end
