"""Token classes on two grammars, beside xgrammar."""
