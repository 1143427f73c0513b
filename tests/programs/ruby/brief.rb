# frozen_string_literal: true

require_relative "burn"

def briefly = spin(0.04)

briefly
