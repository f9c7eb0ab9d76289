"""Tables as queries, and the engines that run them."""
