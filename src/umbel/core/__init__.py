"""What every layer shares: errors, column kinds, the step declaration, threads and progress."""
