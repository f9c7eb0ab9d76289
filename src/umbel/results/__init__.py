"""What steps return: results, models and descriptions."""
