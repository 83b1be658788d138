"""What people see: progress, summaries and coloured tokens."""
