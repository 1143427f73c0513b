# frozen_string_literal: true

# Defines classes and methods in sources of several encodings.
require_relative "burn"

{ "UTF-8" => "größe", "ISO-8859-1" => "café", "Windows-31J" => "計算", "EUC-JP" => "集計",
  "KOI8-R" => "счёт" }.each do |encoding, name|
  source = "class K#{name}; def #{name} = spin(0.03); new.#{name}; end"
  eval(source.encode(encoding)) # rubocop:disable Security/Eval
end
