"""From texts to sparse counts of words, and from those to topics."""
