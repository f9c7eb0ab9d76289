"""What a user asks for, one typed function each."""
