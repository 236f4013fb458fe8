"""`partpaint evaluate`: hides part of each photo, has it painted, and scores the result."""
