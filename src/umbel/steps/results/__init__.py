"""What every clustering shares: its rows, descriptions, result and files."""
