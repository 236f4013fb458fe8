"""Self-critical sequence training: teaches a captioner to describe a whole photo from a masked one."""
