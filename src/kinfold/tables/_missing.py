"""The texts that mean "no value", in lower case. Each set adds to the one before, less surely."""

NEVER_A_LABEL = frozenset({"", "?", "#n/a"})
NEVER_A_CATEGORY = NEVER_A_LABEL | {"na", "n/a", "nan", "null", "<na>", "\\n"}
NEVER_A_NUMBER = NEVER_A_CATEGORY | {"none", "nat", "n.a.", "-", "--", "\u2013", "\u2014", "."}
