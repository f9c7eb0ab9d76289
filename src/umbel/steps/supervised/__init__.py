"""What `classify` and `regress` share: the task, the folds, and the choice of a method."""
