"""Evidence about columns: their shape, their dependence, their principal axes."""
