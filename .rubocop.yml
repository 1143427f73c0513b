AllCops:
  TargetRubyVersion: 3.1
  NewCops: disable
  SuggestExtensions: false
Layout/LineLength:
  Max: 100
Style/StringLiterals:
  EnforcedStyle: double_quotes
# The programs under test are scripts whose comment at the top says what they are for.
Style/Documentation:
  Exclude: [tests/**/*, bench/**/*]
