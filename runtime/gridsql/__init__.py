"""Make a language model write only SQL that parses, binds and obeys the caller's role."""
