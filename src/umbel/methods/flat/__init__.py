"""Clusterings with no model of the whole: by centres, by density, by a graph, or by cuts."""
