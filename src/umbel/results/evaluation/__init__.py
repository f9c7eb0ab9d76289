"""What keeps a score honest: subjects, refitting, and the target kept apart from its preparation."""
