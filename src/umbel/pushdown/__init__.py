"""Takes the work to the rows: EM statistics, labels and tallies from SQL, from streamed batches and from Spark."""
