"""What each cluster is: rules and profiles."""
